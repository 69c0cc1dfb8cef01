package runner

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/preflight"
	"github.com/org/batch-release-action/internal/traffic"
	"github.com/org/batch-release-action/internal/wait"
)

var (
	autoscalers   = autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")
	scaledObjects = schema.GroupVersionResource{Group: "keda.sh", Version: "v1alpha1", Resource: "scaledobjects"}
)

// optionalLimit is how long a list that a release can do without may take. A kind whose conversion webhook is down never answers.
const optionalLimit = 5 * time.Second

type namespaceLists struct {
	preflight.Namespace
	// err is why the Services are missing. They are the only list that a start cannot do without.
	err error
}

// shared is what the runners of a namespace have in common. The first that needs the lists reads them.
type shared struct {
	once  sync.Once
	lists func() namespaceLists
	// granted has a func() bool for each change.Permission that has been reviewed without a name.
	granted sync.Map
	// dryRuns bounds the memory that their answers take.
	dryRuns *semaphore.Weighted
}

// targetsTryingAtOnce keeps an API server busy, since each sends several dry runs.
const targetsTryingAtOnce = 5

func newShared() *shared { return &shared{dryRuns: semaphore.NewWeighted(targetsTryingAtOnce)} }

// start gives the function that waits for the lists.
func (s *shared) start(list func() namespaceLists) func() namespaceLists {
	s.once.Do(func() { s.lists = inBackground(list) })
	return s.lists
}

// listNamespace reads, once, the other objects that the preflight judges.
func (r *runner) listNamespace(ctx context.Context) (n namespaceLists) {
	optional, cancel := context.WithCancel(ctx)
	defer cancel()
	var autoscalerList []*unstructured.Unstructured
	var group sync.WaitGroup
	group.Go(func() {
		defer utilruntime.HandleCrash()
		autoscalerList, _, n.AutoscalersErr = listObjects(optional, r.retries, r.client(autoscalers), "", true)
	})
	group.Go(func() {
		defer utilruntime.HandleCrash()
		n.ScaledObjects, _, n.ScaledObjectsErr = listObjects(optional, r.retries, r.client(scaledObjects), "", true)
	})
	serviceList, _, err := listObjects(ctx, r.retries, r.client(live.Services), "", false)
	limit := time.AfterFunc(optionalLimit, func() { // from now, so that an outage of the whole server is waited out
		defer utilruntime.HandleCrash()
		cancel()
	})
	defer limit.Stop()
	group.Wait()
	n.err = err
	for _, object := range serviceList {
		n.Services = append(n.Services, live.As[corev1.Service](object))
	}
	for _, object := range autoscalerList {
		n.Autoscalers = append(n.Autoscalers, live.As[autoscalingv2.HorizontalPodAutoscaler](object))
	}
	return n
}

// listObjects does not ask again for an optional resource that is forbidden: most Roles leave those out.
// A name limits it to that object. served is false where the cluster has no such resource.
func listObjects(ctx context.Context, retries *wait.RetryPolicy, client dynamic.ResourceInterface, name string, optional bool) (
	items []*unstructured.Unstructured, served bool, err error,
) {
	var options metav1.ListOptions
	if name != "" {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
	}
	err = retries.Do(ctx, func() error {
		found, err := client.List(ctx, options)
		switch served = !apierrors.IsNotFound(err); {
		case err == nil:
			for i := range found.Items {
				items = append(items, &found.Items[i])
			}
		case !served:
			return nil
		case optional && apierrors.IsForbidden(err):
			return wait.Permanent(traffic.ErrForbidden)
		}
		return err
	})
	return items, served, err
}
