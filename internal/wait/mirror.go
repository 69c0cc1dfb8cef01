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

	"github.com/org/batch-release-action/internal/cluster"
	"github.com/org/batch-release-action/internal/live"
)

// Mirror is a copy of some of a namespace, kept current by watches. One goroutine uses it.
type Mirror struct {
	cluster  *cluster.Cluster
	patience *Patience
	streams  map[live.Query]*stream
	idle     []*stream
	changed  chan struct{}
	failed   chan error
	// watching outlives a job's context, because parking after a signal still needs the watches.
	watching context.Context
	stop     context.CancelFunc
}

// NewMirror follows nothing yet. Close it.
func NewMirror(c *cluster.Cluster, patience *Patience) *Mirror {
	watching, stop := context.WithCancel(context.Background())
	return &Mirror{
		cluster: c, patience: patience, streams: map[live.Query]*stream{},
		changed: make(chan struct{}, 1), failed: make(chan error, 1), watching: watching, stop: stop,
	}
}

// Close ends the watches.
func (m *Mirror) Close() { m.stop() }

// Follow reads the queries that are new to the mirror, and reports whether there were any.
func (m *Mirror) Follow(ctx context.Context, queries ...live.Query) (bool, error) {
	var added []*stream
	for _, query := range queries {
		if m.streams[query] == nil && !slices.ContainsFunc(added, func(s *stream) bool { return s.query == query }) {
			added = append(added, &stream{query: query, source: m.sourceOf(query), store: newStore()})
		}
	}
	if err := m.list(ctx, added); err != nil {
		return false, err
	}
	for _, s := range added {
		m.streams[s.query] = s
	}
	m.idle = append(m.idle, added...)
	return len(added) > 0, nil
}

func (m *Mirror) sourceOf(query live.Query) source {
	if query.Resource == Pods {
		return podSource{client: m.cluster.Core, namespace: m.cluster.Namespace, labels: query.Labels}
	}
	return objectSource{cluster: m.cluster, query: query}
}

// Refresh reads again, past the watches: everything, or only the given resources.
func (m *Mirror) Refresh(ctx context.Context, only ...schema.GroupVersionResource) error {
	var streams []*stream
	for query, s := range m.streams {
		if len(only) == 0 || slices.Contains(only, query.Resource) {
			streams = append(streams, s)
		}
	}
	return m.list(ctx, streams)
}

func (m *Mirror) list(ctx context.Context, streams []*stream) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range streams {
		group.Go(func() error { return s.list(ctx, m.patience) })
	}
	return group.Wait()
}

// Await returns when something has changed, or after the given time. A job that never waits opens no watch.
func (m *Mirror) Await(ctx context.Context, atMost time.Duration) error {
	for _, s := range m.idle {
		go func() {
			if err := s.follow(m.watching, m.patience, m.wake); err != nil {
				select {
				case m.failed <- err:
				default:
				}
			}
		}()
	}
	m.idle = nil
	select {
	case <-m.changed:
	case <-time.After(atMost):
	case err := <-m.failed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

func (m *Mirror) wake() {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// Blind reports whether the mirror has lost sight of the cluster. Await fails if that lasts.
func (m *Mirror) Blind() bool {
	for _, s := range m.streams {
		if s.blind.Load() {
			return true
		}
	}
	return false
}

// State is the mirror's content now.
func (m *Mirror) State() live.State {
	state := live.State{Objects: live.Objects{}, Now: time.Now()}
	for query, s := range m.streams {
		var objects []*unstructured.Unstructured
		s.store.each(func(e entry) {
			if e.pod != nil {
				state.Pods = append(state.Pods, e.pod)
			} else {
				objects = append(objects, e.object)
			}
		})
		slices.SortFunc(objects, func(a, b *unstructured.Unstructured) int { return cmp.Compare(a.GetName(), b.GetName()) })
		state.Objects[query] = objects
	}
	return state
}

// Written takes in the answer to a write, so that the next decision sees it without waiting for the watch.
func (m *Mirror) Written(resource schema.GroupVersionResource, object *unstructured.Unstructured) error {
	e := entryOf(object)
	if resource == Pods {
		pod := &corev1.Pod{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, pod); err != nil {
			return err
		}
		e = entryOf(pod)
	}
	for query, s := range m.streams {
		if query.Resource == resource && (query.Name == e.name || resource == Pods) {
			s.store.written(e)
		}
	}
	return nil
}

// Deleted hides an object that we have deleted.
func (m *Mirror) Deleted(uid types.UID) {
	for _, s := range m.streams {
		s.store.forget(uid)
	}
}
