package release

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/plan"
	"github.com/org/batch-release-action/internal/record"
	"github.com/org/batch-release-action/internal/traffic"
	"github.com/org/batch-release-action/internal/workload"
)

// Observation is the workload, its pods and its traffic at one moment. It is complete once the state that it was made
// from answers all of its Queries, and no KindToResolve is left.
type Observation struct {
	// record is as the cluster has it. Where the record is lost, it is empty and stale is not nil.
	record record.Record
	stale  *record.Record

	// release is the one that the job works on. A decision changes its own copy, and the difference to record is what
	// it writes. Its ID is empty where there is no release.
	release record.Release
	// The rest is read with that release's plan and versions, which say which pods are stable and which are new.
	workload workload.Workload
	driver   workload.Driver
	status   workload.Status
	// route is nil where the plan has no traffic.
	route     *traffic.View
	resources map[schema.GroupVersionKind]schema.GroupVersionResource
}

// Observe reads a workload and its record out of a state. It refuses a record that this version cannot read.
func Observe(request Request, session Session, object *unstructured.Unstructured, state live.State) (o Observation, err error) {
	o.resources = session.Resources
	o.workload = workload.Workload{Ref: request.Workload, Object: object, State: state, Requested: session.DryRun.Template}
	if o.record, o.stale, err = session.Records.Read(request.Workload.String(), object, o.workload.History()); err != nil {
		return o, err
	}
	return o.with(releaseToRead(request, session, o)), nil
}

// releaseToRead is the release whose objects have to be watched: the recorded one, else a blank one with the likeliest plan.
func releaseToRead(request Request, session Session, o Observation) record.Release {
	switch {
	case o.record.Release != nil:
		return *o.record.Release
	case session.touched != nil:
		touched := *session.touched
		if entry := o.record.Find(touched.ID); entry != nil {
			touched.Phase = entry.Phase
		}
		return touched
	case request.Command == Abandon:
		return record.Release{Plan: lostPlan(request, session, o)}
	case request.Plan != nil:
		return record.Release{Plan: request.Plan.Fixed()}
	case o.stale != nil && o.stale.Release != nil:
		return record.Release{Plan: o.stale.Release.Plan}
	}
	return record.Release{Plan: onePlan(plan.Rolling)}
}

// with reads the same objects again, with another release's plan and versions.
func (o Observation) with(release record.Release) Observation {
	o.release = release
	w := &o.workload
	w.Plan, w.Stable, w.Target, w.Saved, w.HandedOver = release.Plan, release.Stable, release.Target, release.Saved, release.HandedOver
	w.Left, w.StableAltered = release.Template, release.StableAltered
	w.Follows, w.Kept = release.Follows != "", release.Templates
	o.route, w.Routed = nil, false
	if spec := release.Plan.Traffic; spec != nil {
		kind, _ := traffic.KindToResolve(*spec)
		o.route = new(traffic.New(*spec, o.resources[kind], w.Owner()).Open(w.State.Objects))
		o.route.Restored = w.Object.GetCreationTimestamp().After(release.Started)
		_, w.Routed = o.route.Routed()
	}
	o.driver = w.Open()
	o.status = o.driver.Status()
	return o
}

// KindToResolve is the kind of the plan's router while Session.Resources lacks it. started means that a release has begun with it.
func (o Observation) KindToResolve() (kind schema.GroupVersionKind, started bool) {
	if spec := o.release.Plan.Traffic; spec != nil {
		if kind, needed := traffic.KindToResolve(*spec); needed && o.resources[kind].Empty() {
			return kind, o.release.ID != ""
		}
	}
	return schema.GroupVersionKind{}, false
}

// Queries are what must be listed and watched, beside the workload itself.
func (o Observation) Queries() []live.Query {
	if o.route == nil {
		return o.workload.Queries()
	}
	return append(o.workload.Queries(), o.route.Queries()...)
}

// Permissions are all that a job may need.
func Permissions(request Request, o Observation) []change.Permission {
	permissions := slices.Concat(request.Workload.Permissions(), o.status.Permissions, request.Version.Config.Permissions(request.Workload.Kind.Resource))
	if o.route != nil {
		permissions = append(permissions, o.route.Permissions()...)
	}
	if request.Starts() {
		permissions = append(permissions, change.Permissions(live.Services, "", "list")...)
	}
	if request.Command == Status {
		return slices.DeleteFunc(permissions, func(permission change.Permission) bool { return permission.Verb != "list" })
	}
	return permissions
}

// RecordIsStale reports whether the workload's own annotation is not its record, which may then be in its history.
func (o Observation) RecordIsStale() bool { return o.stale != nil }

// Record is the workload's, and empty where that is lost.
func (o Observation) Record() record.Record { return o.record }

// Workload is the workload as observed.
func (o Observation) Workload() workload.Workload { return o.workload }

func (o Observation) ref() workload.Ref      { return o.workload.Ref }
func (o Observation) now() time.Time         { return o.workload.State.Now }
func (o Observation) style() plan.StyleRules { return o.release.Plan.Style.Rules() }

// step is the workload's next step to a goal.
func (o Observation) step(goal workload.Goal) Decision { return fromMove(o.driver.Step(goal)) }
