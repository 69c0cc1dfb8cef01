package record

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Forgotten is a copy of a record whose current release is newer than all that r knows, or nil. Controllers copy the
// workload's annotations to ReplicaSets and ControllerRevisions, where they outlive a replace of the workload.
// A copy is not kept up to date, so a release that is open in it may have ended.
func (r Record) Forgotten(holders []*unstructured.Unstructured) *Record {
	newest := &r
	for _, holder := range holders {
		copied, _ := parse("", holder.GetAnnotations()[Annotation]) // one that cannot be read is as good as an empty one
		if entry := copied.Current(); entry != nil && r.Find(entry.ID) == nil && copied.newerThan(*newest) {
			newest = &copied
		}
	}
	if newest == &r {
		return nil
	}
	return newest
}

// newerThan goes by what the records know of each other first, because Started is in whole seconds.
func (r Record) newerThan(other Record) bool {
	own, others := r.Current(), other.Current()
	switch {
	case others == nil:
		return true
	case own.ID == others.ID:
		return own.Phase.Ended()
	}
	return r.Find(others.ID) != nil || other.Find(own.ID) == nil && !own.Started.Before(others.Started)
}

// replacedVersion reports whether the release has put another version on every pod of one of its targets.
func (e Entry) replacedVersion() bool {
	return e.Phase == Completed && (!e.ChangesNothing() || e.PassedOver)
}

// LastCompleted is the last release that completed and changed something, or nil.
func (r Record) LastCompleted() *Entry {
	if r.Release != nil && r.Release.replacedVersion() {
		return &r.Release.Entry
	}
	for i, entry := range slices.Backward(r.Ended) {
		if entry.replacedVersion() {
			return &r.Ended[i]
		}
	}
	return nil
}

// DropOutdated takes off a ReplicaSet or ControllerRevision a copy that neither Read nor Forgotten can need: one from a release
// that r lists before its current one. Ten such copies are most of what a job keeps of a workload.
func (r Record) DropOutdated(holder *unstructured.Unstructured) {
	copied, _ := parse("", holder.GetAnnotations()[Annotation]) // one that cannot be read stays
	entry := copied.Current()
	if entry == nil {
		return
	}
	if known := r.Find(entry.ID); known != nil && known != r.Current() && !entry.Started.After(known.Started) {
		unstructured.RemoveNestedField(holder.Object, "metadata", "annotations", Annotation)
	}
}
