package wait

import (
	"cmp"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/org/batch-release-action/internal/live"
)

// entry holds an object or a pod.
type entry struct {
	name, version string
	uid           types.UID
	object        *unstructured.Unstructured
	pod           *live.Pod
}

func entryOf(object runtime.Object) entry {
	var e entry
	switch typed := object.(type) {
	case *corev1.Pod:
		e.pod = live.PodOf(typed)
	case *unstructured.Unstructured:
		// Field owners are most of an object's size, and nothing is ever restored on a revision.
		if isRevision(typed) {
			typed.SetManagedFields(nil)
		}
		e.object = typed
	}
	if meta, ok := object.(metav1.Object); ok {
		e.name, e.version, e.uid = meta.GetName(), meta.GetResourceVersion(), meta.GetUID()
	}
	return e
}

func isRevision(object *unstructured.Unstructured) bool {
	return object != nil && (object.GetKind() == "ReplicaSet" || object.GetKind() == "ControllerRevision")
}

// store is the answer to one query. Lists, watch events and the answers to our writes reach it in any order,
// and it never goes back in time.
type store struct {
	mu      sync.Mutex
	entries map[string]entry
	// version is the resourceVersion up to which entries is complete.
	version string
	// deleted is what we have deleted ourselves, which the watch may not have told yet.
	deleted map[types.UID]bool
	// lost has every pod that was seen with a Loss. A StatefulSet or DaemonSet deletes such a pod before a decision can see it.
	lost map[types.UID]*live.Pod
}

func newStore() *store {
	return &store{entries: map[string]entry{}, deleted: map[types.UID]bool{}, lost: map[types.UID]*live.Pod{}}
}

func (s *store) noteLoss(e entry) {
	if e.pod != nil && e.pod.Loss != nil {
		s.lost[e.uid] = e.pod
	}
}

// newer compares resourceVersions. One that cannot be compared counts as newer, so that the last event wins, as in a plain watch.
func newer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err != nil || order > 0
}

func (s *store) replace(listed map[string]entry, version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range listed {
		s.noteLoss(e)
	}
	if !newer(version, s.version) {
		return
	}
	for name, e := range s.entries {
		if newer(e.version, version) {
			listed[name] = e
		}
	}
	s.entries, s.version = listed, version
}

// event stores a watch event, and reports whether the job should decide again at once. For a pod, only a change of its
// readiness or its termination is that urgent; the job sees the rest at its next tick.
func (s *store) event(e entry, gone bool) (urgent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.noteLoss(e); !newer(e.version, s.version) {
		return false
	}
	s.version = e.version
	known, ok := s.entries[e.name]
	switch {
	case e.name == "" || ok && newer(known.version, e.version): // a bookmark, or older than what we have
		return false
	case gone:
		delete(s.entries, e.name)
	default:
		e.shareWith(known)
		s.entries[e.name] = e
	}
	if e.pod == nil {
		return true
	}
	was := cmp.Or(known.pod, &live.Pod{})
	return e.pod.Ready != was.Ready || (e.pod.Inactive || gone) != was.Inactive
}

func (s *store) written(e entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if newer(e.version, s.version) && newer(e.version, s.entries[e.name].version) {
		e.shareWith(s.entries[e.name])
		s.entries[e.name] = e
	}
}

func (s *store) named(name string) entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.entries[name]
}

func (s *store) forget(uid types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deleted[uid] = true
}

func (s *store) at() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.version
}

// each visits what exists, and gives the lost pods that do not.
func (s *store) each(visit func(entry)) (gone []*live.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entries {
		if !s.deleted[e.uid] {
			visit(e)
		}
	}
	for uid, pod := range s.lost {
		if s.entries[pod.Name].uid != uid || s.deleted[uid] {
			gone = append(gone, pod)
		}
	}
	return gone
}
