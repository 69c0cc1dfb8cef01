package wait

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/org/batch-release-action/internal/cluster"
	"github.com/org/batch-release-action/internal/live"
)

// Cache is a copy of some of a namespace, kept current by watches. One goroutine uses it.
type Cache struct {
	// Events explain the pods of State, once they are followed or refreshed.
	Events *Events
	// TrimRevision, unless it is nil, may take fields off each ReplicaSet or ControllerRevision that a later query lists.
	TrimRevision func(*unstructured.Unstructured)

	cluster *cluster.Cluster
	policy  *RetryPolicy
	streams map[live.Query]*stream
	// unwatched streams have been listed, and get their watch at the next Await.
	unwatched []*stream
	changed   chan struct{}
	failed    chan error
	// watching outlives a job's context, because parking after a signal still needs the watches.
	watching context.Context
	stop     context.CancelFunc
}

// NewCache is empty. Close it.
func NewCache(c *cluster.Cluster, policy *RetryPolicy) *Cache {
	watching, stop := context.WithCancel(context.Background())
	return &Cache{
		Events:  &Events{client: c.Core, namespace: c.Namespace, lifetime: watching, byPod: map[types.UID][]versionedEvent{}},
		cluster: c, policy: policy, streams: map[live.Query]*stream{},
		changed: make(chan struct{}, 1), failed: make(chan error, 1), watching: watching, stop: stop,
	}
}

// Close ends the watches.
func (c *Cache) Close() { c.stop() }

// Add lists the queries that are new to the cache, and reports whether there were any. Their watches begin with the next Await.
func (c *Cache) Add(ctx context.Context, queries ...live.Query) (bool, error) {
	var added []*stream
	for _, query := range queries {
		if c.streams[query] == nil && !slices.ContainsFunc(added, func(s *stream) bool { return s.query == query }) {
			added = append(added, &stream{query: query, source: c.sourceOf(query), store: newStore(), lists: c.cluster.Lists, trim: c.TrimRevision})
		}
	}
	if err := c.list(ctx, added); err != nil {
		return false, err
	}
	for _, s := range added {
		c.streams[s.query] = s
	}
	c.unwatched = append(c.unwatched, added...)
	return len(added) > 0, nil
}

func (c *Cache) sourceOf(query live.Query) source {
	if query.Resource == live.Pods {
		return podSource{client: c.cluster.Core, namespace: c.cluster.Namespace, labels: query.Labels}
	}
	return objectSource{cluster: c.cluster, query: query}
}

// Refresh lists again, whatever the watches have shown: everything, or only the given resources.
func (c *Cache) Refresh(ctx context.Context, only ...schema.GroupVersionResource) error {
	var streams []*stream
	for query, s := range c.streams {
		if len(only) == 0 || slices.Contains(only, query.Resource) {
			streams = append(streams, s)
		}
	}
	return c.list(ctx, streams)
}

func (c *Cache) list(ctx context.Context, streams []*stream) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range streams {
		group.Go(func() error {
			defer utilruntime.HandleCrash()
			return s.list(ctx, c.policy)
		})
	}
	return group.Wait()
}

// Await returns when something has changed, or after the given time. A job that never waits opens no watch.
func (c *Cache) Await(ctx context.Context, atMost time.Duration) error {
	for _, s := range c.unwatched {
		go func() {
			defer utilruntime.HandleCrash()
			if err := s.keepWatching(c.watching, c.policy, c.Wake); err != nil {
				select {
				case c.failed <- err:
				default:
				}
			}
		}()
	}
	c.unwatched = nil
	select {
	case <-c.changed:
	case <-time.After(atMost):
	case err := <-c.failed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// Wake ends the present or the next Await. Any goroutine may call it.
func (c *Cache) Wake() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// Disconnected reports whether a watch has ended and no list has got through since. Await fails if that lasts.
func (c *Cache) Disconnected() bool {
	for _, s := range c.streams {
		if s.disconnected.Load() {
			return true
		}
	}
	return false
}

// State is the cache's content now.
func (c *Cache) State() live.State {
	state := live.State{Objects: live.Objects{}, Now: time.Now()}
	for query, s := range c.streams {
		var objects []*unstructured.Unstructured
		gone := s.store.each(func(e entry) {
			if e.pod != nil {
				state.Pods = append(state.Pods, e.pod)
			} else {
				objects = append(objects, e.object)
			}
		})
		slices.SortFunc(objects, func(a, b *unstructured.Unstructured) int { return cmp.Compare(a.GetName(), b.GetName()) })
		state.Objects[query], state.Gone = objects, append(state.Gone, gone...)
	}
	c.Events.explain(state.Pods)
	return state
}

// Written takes in the answer to a write, so that the next decision sees it without waiting for the watch.
func (c *Cache) Written(resource schema.GroupVersionResource, object *unstructured.Unstructured) error {
	e := entryOf(object)
	if resource == live.Pods {
		pod := &corev1.Pod{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, pod); err != nil {
			return err
		}
		e = entryOf(pod)
	}
	for query, s := range c.streams {
		if query.Resource == resource && (query.Name == e.name || resource == live.Pods) {
			s.store.written(e)
		}
	}
	return nil
}

// Deleted hides an object that we have deleted.
func (c *Cache) Deleted(uid types.UID) {
	for _, s := range c.streams {
		s.store.forget(uid)
	}
}
