package workload

import (
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/override"
	"github.com/org/batch-release-action/internal/plan"
	"github.com/org/batch-release-action/internal/record"
)

// Workload is a workload as observed, with what the record of its release says about it.
type Workload struct {
	Ref    Ref
	Object *unstructured.Unstructured
	State  live.State
	Plan   *plan.Plan
	// Stable is zero before a release starts, and Target until its version is fixed.
	Stable, Target record.Revision
	Saved          override.Saved
	HandedOver     bool
	// Left is the digest of the template that the release has left on the workload.
	Left string
	// Requested is the template that the job was given, as the API server defaults it, or nil.
	Requested Template
	// StableAltered means that admission would change the stable template if it were written again.
	StableAltered bool
	// Routed means that a router sends requests to the new pods.
	Routed bool
	// Follows means that the workload changes only in the last batch. Kept has the templates of such a one.
	Follows bool
	Kept    record.Templates
}

// Open reads the workload with its kind's driver.
func (w Workload) Open() Driver {
	if w.Follows {
		return openFollower(w)
	}
	return w.Ref.Kind.open(w)
}

// Query finds the workload itself.
func (r Ref) Query() live.Query { return live.Query{Resource: r.Kind.Resource, Name: r.Name} }

// Permissions are what every release of the workload needs.
func (r Ref) Permissions() []change.Permission {
	own := change.Permissions(r.Kind.Resource, r.Name, "list", "watch", "patch")
	if !r.Kind.HasPods() {
		return own
	}
	return slices.Concat(own, change.Permissions(r.Kind.history, "", "list", "watch"), change.Permissions(live.Pods, "", "list", "watch"))
}

// Queries are what must be listed and watched, beside the workload itself, before Open.
func (w Workload) Queries() []live.Query {
	if !w.Ref.Kind.HasPods() {
		return nil
	}
	queries := []live.Query{historyQuery(w), {Resource: live.Pods, Labels: labelQuery(w.Object)}}
	if w.Plan != nil && w.Plan.Style.Rules().SecondWorkload {
		queries = append(queries, canaryQuery(w.Ref))
	}
	return queries
}

func historyQuery(w Workload) live.Query {
	return live.Query{Resource: w.Ref.Kind.history, Labels: labelQuery(w.Object)}
}

// Selector is spec.selector, which every kind with pods has.
func (w Workload) Selector() *metav1.LabelSelector { return selectorOf(w.Object) }

func selectorOf(object *unstructured.Unstructured) *metav1.LabelSelector {
	selector := &metav1.LabelSelector{}
	fields, _ := selectorPath.In(object.Object).(map[string]any)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, selector) // the API server has validated it
	return selector
}

var labelQuery = live.Memoized(func(object *unstructured.Unstructured) string {
	selector, err := metav1.LabelSelectorAsSelector(selectorOf(object))
	if err != nil {
		return "" // labels only narrow the list; owner references decide what belongs to the workload
	}
	return selector.String()
})

// History lists the workload's ReplicaSets or ControllerRevisions.
func (w Workload) History() []*unstructured.Unstructured { return w.historyOf(w.Object) }

func (w Workload) historyOf(owner *unstructured.Unstructured) []*unstructured.Unstructured {
	var owned []*unstructured.Unstructured
	for _, object := range w.State.Objects[historyQuery(w)] {
		if uid := controllerOf(object); uid != "" && uid == owner.GetUID() {
			owned = append(owned, object)
		}
	}
	return owned
}

var controllerOf = live.Memoized(func(object *unstructured.Unstructured) types.UID {
	return ptr.Deref(metav1.GetControllerOfNoCopy(object), metav1.OwnerReference{}).UID
})

// Owner is the reference that makes an object of ours go when the workload does.
func (w Workload) Owner() metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: w.Ref.Kind.Resource.GroupVersion().String(), Kind: w.Ref.Kind.Name, Name: w.Ref.Name, UID: w.Object.GetUID(),
	}
}

// Template is the workload's live template.
func (w Workload) Template() Template { return TemplateOf(w.Object) }

var templateDigest = live.Memoized(func(object *unstructured.Unstructured) string { return TemplateOf(object).Digest() })

// targetAmong is the new version's template, from the job, the workload or the given places; nil if none has it.
func targetAmong(w Workload, places ...Template) Template {
	if templateDigest(w.Object) == w.Target.Digest {
		return w.Template()
	}
	for _, template := range append([]Template{w.Requested, w.Kept.New}, places...) {
		if template != nil && template.Digest() == w.Target.Digest {
			return template
		}
	}
	return nil
}

// userValue is a setting as the user has it: the value that we saved while ours is in its place, else the current one.
func userValue[T any](w Workload, path override.Path, current T) T {
	if !w.Saved.Overrides(w.Object, path) {
		return current
	}
	var saved T
	text, _ := json.Marshal(w.Saved.Fields[path].Original)
	_ = json.Unmarshal(text, &saved) // we saved it from this same field
	return saved
}

func userMinReady(w Workload, current int32) time.Duration {
	return time.Duration(userValue(w, minReadyPath, current)) * time.Second
}
