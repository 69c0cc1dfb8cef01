package workload

import (
	"fmt"
	"maps"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/override"
	"github.com/org/batch-release-action/internal/record"
)

// revisioned is what the kinds share that own their pods directly and keep their history in ControllerRevisions.
type revisioned struct {
	Workload
	summary
	// stable and target are the names of ControllerRevisions; history has them by name.
	stable, target string
	history        map[string]*unstructured.Unstructured
	status         Status
}

// summary is what each of those kinds reads from its own fields.
type summary struct {
	replicas int
	// minReady is the user's own minReadySeconds.
	minReady time.Duration
	// strategy is spec.updateStrategy.type.
	strategy string
	// observed means that status.observedGeneration is the present generation.
	observed bool
	// updateRevision is the name that the status gives the live template's revision, if the kind has such a field.
	updateRevision string
}

func revisionNumber(revision *unstructured.Unstructured) int64 {
	return live.As[appsv1.ControllerRevision](revision).Revision
}

func readRevisioned(w Workload, from summary) revisioned {
	r := revisioned{Workload: w, summary: from, stable: w.Stable.Name, history: map[string]*unstructured.Unstructured{}}
	current := record.Revision{Digest: templateDigest(w.Object)}
	// Of two revisions with one template, the controller uses the later.
	byDigest := map[string]*unstructured.Unstructured{}
	for _, revision := range w.History() {
		r.history[revision.GetName()] = revision
		digest := templateIn(revision).Digest()
		if known := byDigest[digest]; known == nil || revisionNumber(revision) > revisionNumber(known) {
			byDigest[digest] = revision
		}
	}
	if revision := byDigest[current.Digest]; revision != nil {
		current.Name = revision.GetName()
	}
	if from.observed && from.updateRevision != "" {
		current.Name = from.updateRevision
	}
	if revision := byDigest[w.Target.Digest]; revision != nil {
		r.target = revision.GetName()
	}

	const label = appsv1.ControllerRevisionHashLabelKey
	s := Status{
		Replicas: from.replicas, MinReady: from.minReady, Reconciled: from.observed && current.Name != "", Current: current,
		Stable: Group{label: label, Template: templateIn(r.history[r.stable])},
		New:    Group{label: label, Template: targetAmong(w, templateIn(r.history[r.target]))},
	}
	switch {
	case current.Name == "":
	case current.Digest == w.Stable.Digest || s.Stable.Template != nil && current.Digest == s.Stable.Template.Digest():
		r.stable, s.Stable.Template = current.Name, w.Template()
	case current.Digest == w.Target.Digest:
		r.target = current.Name
	}
	s.Stable.Revision, s.New.Revision = r.stable, r.target
	r.status = s
	return r
}

// templateIn is the template that a ControllerRevision keeps, as a patch that replaces it.
func templateIn(revision *unstructured.Unstructured) Template {
	if revision == nil {
		return nil
	}
	stored, _ := override.Path("/data/spec/template").In(revision.Object).(map[string]any)
	template := maps.Clone(stored)
	delete(template, "$patch")
	return template
}

// Runs reports whether a pod runs a revision. Some controllers label it with the name, others with the hash that ends it.
func Runs(pod *live.Pod, revision string) bool {
	return pod.Revision != "" && (pod.Revision == revision || strings.HasSuffix(revision, "-"+pod.Revision))
}

// count puts a pod in its group. It goes by the pod's label, because the controller moves status.currentRevision
// to the new revision whenever no old pod is left.
func (r *revisioned) count(pod *live.Pod) {
	group := &r.status.Other
	switch {
	case Runs(pod, r.stable):
		group = &r.status.Stable
	case Runs(pod, r.target):
		group = &r.status.New
	}
	if group != &r.status.Other {
		group.Revision = pod.Revision
	}
	group.add(pod, r.status.MinReady, r.State.Now)
}

func (r *revisioned) Status() Status { return r.status }

func (r *revisioned) available(pod *live.Pod) bool {
	return pod != nil && pod.Available(r.status.MinReady, r.State.Now)
}

// validate refuses a workload whose strategy is not to replace pods by itself, or that runs several revisions.
func (r *revisioned) validate() error {
	if r.strategy == "OnDelete" || r.strategy == "Recreate" {
		return outcome.Refusef("%s uses the %s strategy, which has no rolling update to divide into batches; change it to RollingUpdate", r.Ref, r.strategy)
	}
	for _, pod := range r.State.Pods {
		if pod.Controller == r.Object.GetUID() && !pod.Inactive && !pod.NodeDown && !Runs(pod, r.status.Current.Name) {
			return errMidRollout(r.Workload, r.status.Current.Name)
		}
	}
	return nil
}

func deletePod(pod *live.Pod, why string) Move {
	return do(change.Change{Verb: change.Delete, Resource: live.Pods, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
		Says: fmt.Sprintf("delete pod/%s, %s", pod.Name, why)})
}
