package harness

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/org/batch-release-action/test/sandbox"
)

// User is the field manager of all that a test writes.
const User = "test-user"

// WaitLimit is the timeout of every wait. It is long because only a test that has failed reaches it.
const WaitLimit = 3 * time.Minute

// Env is one test's namespace. Its clients, which come from the Cluster, may do anything.
type Env struct {
	*Cluster
	T         testing.TB
	Ctx       context.Context
	Namespace string
	// Identity is who the product runs as.
	Identity sandbox.Identity

	mu   sync.Mutex
	runs []*Running
}

type settings struct {
	roles        []string
	noRole       bool
	serial, idle bool
	namespace    string
	cluster      *Cluster
	own          *sandbox.Options
}

// Option changes what New does.
type Option func(*settings)

// Roles adds files of examples/rbac to role.yaml, by name: "canary", "events".
func Roles(names ...string) Option { return func(s *settings) { s.roles = append(s.roles, names...) } }

// NoRole leaves role.yaml out. See Env.Grant.
func NoRole() Option { return func(s *settings) { s.noRole = true } }

// Serial keeps New from calling t.Parallel, also for a test that has called it already.
func Serial() Option { return func(s *settings) { s.serial = true } }

// Idle is for a test that spends most of its time waiting. It starts at once, and takes no slot.
func Idle() Option { return func(s *settings) { s.idle = true } }

// Namespace names the namespace, so that a second cluster can have the same one.
func Namespace(name string) Option { return func(s *settings) { s.namespace = name } }

// On uses a cluster from StartCluster.
func On(cluster *Cluster) Option { return func(s *settings) { s.cluster = cluster } }

// OwnCluster starts a cluster for this test alone, which may then restart its API server.
func OwnCluster(options sandbox.Options) Option { return func(s *settings) { s.own = &options } }

// New makes the test parallel, and gives it a namespace and an identity for the product. A test may call it again
// for another namespace.
func New(t testing.TB, options ...Option) *Env {
	t.Helper()
	var s settings
	for _, option := range options {
		option(&s)
	}
	admit(t, s)
	if s.own != nil {
		s.cluster = StartCluster(t, *s.own)
	} else if s.cluster == nil {
		s.cluster = Shared(t)
	}
	e := &Env{Cluster: s.cluster, T: t, Ctx: t.Context()}

	// The namespace is left behind: deleting it would cost more than most tests do.
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace, GenerateName: "test-"}}
	namespace, err := e.Client.CoreV1().Namespaces().Create(e.Ctx, namespace, metav1.CreateOptions{})
	require.NoError(t, err)
	e.Namespace = namespace.Name
	e.Identity, err = e.NewIdentity(e.Ctx, e.Namespace, "batch-release")
	require.NoError(t, err)
	if !s.noRole {
		s.roles = append(s.roles, "role")
	}
	e.Grant(Rules(t, s.roles...)...)
	t.Cleanup(e.finish)
	return e
}

// Rules reads the first Role in files of examples/rbac, by name. A second has optional rules, which a release must do without.
func Rules(t testing.TB, names ...string) []rbacv1.PolicyRule {
	t.Helper()
	rules, err := ReadRules(names...)
	require.NoError(t, err)
	return rules
}

// ReadRules is Rules outside a test.
func ReadRules(names ...string) ([]rbacv1.PolicyRule, error) {
	root, err := sandbox.Root()
	if err != nil {
		return nil, err
	}
	var rules []rbacv1.PolicyRule
	for _, name := range names {
		text, err := os.ReadFile(filepath.Join(root, "examples", "rbac", strings.TrimSuffix(name, ".yaml")+".yaml"))
		if err != nil {
			return nil, err
		}
		objects, err := sandbox.Decode(text)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			if object.GetKind() == "Role" {
				var role rbacv1.Role
				convert(object, &role)
				rules = append(rules, role.Rules...)
				break
			}
		}
	}
	return rules, nil
}

// As converts an object to its Go type.
func As[T any](t testing.TB, object *unstructured.Unstructured) *T {
	t.Helper()
	typed := new(T)
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed))
	return typed
}

// Grant gives the product more permissions.
func (e *Env) Grant(rules ...rbacv1.PolicyRule) {
	e.T.Helper()
	require.NoError(e.T, e.Cluster.Grant(e.Ctx, e.Namespace, e.Identity.User(), rules...))
}

// Idle lets another test start while this one is in a long wait. See slots.
func (e *Env) Idle() { freeSlot(e.T.Name()) }

// Delays sets how long this test's pods take to start and to go.
func (e *Env) Delays(start, stop time.Duration) {
	e.Kubelet.SetDelays(e.Namespace, sandbox.Delays{Start: start, Stop: stop})
}

// Declare sets what an image's pods do when they start from now on. The Kubelet can do so for single pods too.
func (e *Env) Declare(image string, behaviour sandbox.Behaviour) {
	e.Kubelet.Declare(e.Namespace, image, behaviour)
}

// DeclareAll is Declare for the pods that run already too.
func (e *Env) DeclareAll(image string, behaviour sandbox.Behaviour) {
	e.Kubelet.DeclareAll(e.Namespace, image, behaviour)
}

// Resource returns the client of a kind in the test's namespace.
func (e *Env) Resource(apiVersion, kind string) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, kind))
	if kind == "Gateway" {
		resource.Resource = "gateways" // The guess is "gatewaies".
	}
	return e.Dynamic.Resource(resource).Namespace(e.Namespace)
}

// Get reads an object that must exist.
func (e *Env) Get(apiVersion, kind, name string) *unstructured.Unstructured {
	e.T.Helper()
	object, err := e.Resource(apiVersion, kind).Get(e.Ctx, name, metav1.GetOptions{})
	require.NoError(e.T, err)
	return object
}

// Delete deletes an object that must exist.
func (e *Env) Delete(apiVersion, kind, name string) {
	e.T.Helper()
	require.NoError(e.T, e.Resource(apiVersion, kind).Delete(e.Ctx, name, metav1.DeleteOptions{}))
}

// Apply is server-side apply of YAML documents, as User and without force.
func (e *Env) Apply(documents string) {
	e.T.Helper()
	require.NoError(e.T, e.ApplyAs(User, false, documents))
}

// ApplyAs is server-side apply of YAML documents.
func (e *Env) ApplyAs(manager string, force bool, documents string) error {
	objects, err := sandbox.Decode([]byte(documents))
	if err != nil {
		return err
	}
	for _, object := range objects {
		options := metav1.ApplyOptions{FieldManager: manager, Force: force}
		if _, err := e.Resource(object.GetAPIVersion(), object.GetKind()).Apply(e.Ctx, object.GetName(), object, options); err != nil {
			return err
		}
	}
	return nil
}

// File writes a file that lasts as long as the test, and returns its path.
func (e *Env) File(name, content string) string {
	e.T.Helper()
	path := filepath.Join(e.T.TempDir(), name)
	require.NoError(e.T, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Command prepares a Tool, such as kubectl or helm4, to run as the administrator in the test's namespace.
func (e *Env) Command(tool string, args ...string) *exec.Cmd {
	e.T.Helper()
	kubeconfig := e.File("kubeconfig", string(sandbox.Kubeconfig(e.URL, e.CA, e.Config.BearerToken, e.Namespace)))
	cmd := exec.CommandContext(e.Ctx, Tool(e.T, tool), args...)
	cmd.Env = []string{
		"KUBECONFIG=" + kubeconfig, "HOME=" + filepath.Dir(kubeconfig), "PATH=" + os.Getenv("PATH"),
		"KUBECACHEDIR=" + filepath.Join(e.Dir, "kubecache"),
	}
	return cmd
}

// Exec runs a Command that must succeed, and returns its standard output.
func (e *Env) Exec(tool string, args ...string) string {
	e.T.Helper()
	cmd := e.Command(tool, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(e.T, err, "%s %s\n%s%s", tool, strings.Join(args, " "), output, &stderr)
	return string(output)
}

// Replace is kubectl replace. That reads the resourceVersion first, so it has to run again if a controller writes the status in between.
func (e *Env) Replace(b Builder) {
	e.T.Helper()
	file := e.File("replacement.yaml", b.YAML())
	e.Eventually("kubectl replace to meet no conflict", func() bool {
		output, err := e.Command("kubectl", "replace", "-f", file).CombinedOutput()
		require.True(e.T, err == nil || bytes.Contains(output, []byte("(Conflict)")), "kubectl replace: %v\n%s", err, output)
		return err == nil
	})
}

// Eventually waits until a condition holds.
func (e *Env) Eventually(what string, holds func() bool) {
	e.T.Helper()
	deadline := time.Now().Add(WaitLimit)
	for pause := 10 * time.Millisecond; !holds(); pause = min(pause*3/2, 250*time.Millisecond) {
		if time.Now().After(deadline) {
			e.T.Fatalf("waited %s for %s", WaitLimit, what)
		}
		time.Sleep(pause)
	}
}

// finish ends the jobs that still run, and shows what a failed test did.
func (e *Env) finish() {
	var dump strings.Builder
	for _, run := range e.runs {
		run.Kill()
		<-run.done
		fmt.Fprintln(&dump, run.describe())
	}
	if e.T.Failed() {
		e.T.Logf("namespace %s\n%s%s", e.Namespace, &dump, e.describe())
	}
}
