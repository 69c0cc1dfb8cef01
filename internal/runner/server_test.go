package runner_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/cluster"
	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/report"
	"github.com/org/batch-release-action/internal/testkit"
)

// server serves a cluster in memory as the API does. Its watches end at once, so a job lists again, and each list runs the controllers.
type server struct {
	mu sync.Mutex
	*testkit.Cluster
	// beforePatch may hold a patch up, or answer it with a status code of its own.
	beforePatch func() int
	patches     int
}

func (s *server) connect(t *testing.T, console *console) *cluster.Cluster {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", s.list)
	mux.HandleFunc("PATCH /apis/apps/v1/namespaces/shop/deployments/web", s.patch)
	listener := httptest.NewServer(mux)
	t.Cleanup(listener.Close)
	kubeconfig := fmt.Sprintf("{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}\n", listener.URL)
	c, err := cluster.NewConnector(cluster.Access{Kubeconfig: kubeconfig, Namespace: "shop"}, "test", console).Connect(t.Context(), "")
	require.NoError(t, err)
	return c
}

func (s *server) list(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	if r.URL.Query().Has("watch") {
		return
	}
	s.Reconcile()
	query := live.Query{Resource: schema.GroupVersionResource{Resource: r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]}, Labels: r.URL.Query().Get("labelSelector")}
	_, query.Name, _ = strings.Cut(r.URL.Query().Get("fieldSelector"), "metadata.name=")
	if query.Resource.Resource != "pods" {
		_ = json.NewEncoder(w).Encode(map[string]any{"kind": "List", "metadata": metav1.ListMeta{ResourceVersion: s.Version()}, "items": s.State(query).Objects[query]})
		return
	}
	pods := corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: metav1.ListMeta{ResourceVersion: s.Version()}}
	for _, builder := range s.Pods() {
		pod := builder.Obj()
		pod.ResourceVersion = s.Version()
		pods.Items = append(pods.Items, *pod)
	}
	_ = json.NewEncoder(w).Encode(pods)
}

func (s *server) patch(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	dryRun := r.URL.Query().Has("dryRun")
	if s.beforePatch != nil && !dryRun {
		if code := s.beforePatch(); code != 0 {
			w.WriteHeader(code)
			return
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	before, _ := s.Get("deployments", "web").MarshalJSON()
	after, err := jsonpatch.MergePatch(before, body)
	if r.Header.Get("Content-Type") == string(types.JSONPatchType) {
		operations, _ := jsonpatch.DecodePatch(body)
		after, err = operations.Apply(before)
	}
	var patched unstructured.Unstructured
	if err != nil || patched.UnmarshalJSON(after) != nil {
		w.WriteHeader(http.StatusUnprocessableEntity)
		return
	}
	if !dryRun {
		write := change.Change{Verb: change.Patch, Resource: schema.GroupVersionResource{Resource: "deployments"}, Name: "web", ResourceVersion: patched.GetResourceVersion()}
		difference, _ := jsonpatch.CreateMergePatch(before, after)
		if json.Unmarshal(difference, &write.Body) != nil || s.Apply(write) != nil {
			w.WriteHeader(http.StatusConflict)
			return
		}
		s.patches++
		after, _ = s.Get("deployments", "web").MarshalJSON()
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(after)
}

// console keeps a job's log.
type console struct {
	mu    sync.Mutex
	lines []string
}

func (c *console) Info(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lines = append(c.lines, line)
}

func (c *console) Warn(line string)       { c.Info(line) }
func (*console) Mask(string)              {}
func (*console) Progress(report.Progress) {}
