// Package runner does the I/O of a release. For each target it observes the cluster, asks package release for a decision,
// and carries that out. It has no state outside a call of Run.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/org/batch-release-action/internal/cluster"
	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/record"
	"github.com/org/batch-release-action/internal/release"
	"github.com/org/batch-release-action/internal/report"
	"github.com/org/batch-release-action/internal/wait"
)

// How long parking may take. After a signal the process has five seconds in all.
const (
	parkAfterError   = 3 * time.Second
	parkAfterFailure = 20 * time.Second
)

var errSignal = errors.New("stopped by a signal; run this job again to go on, or roll back")

// runner is one run of one command on one target.
type runner struct {
	request release.Request
	cluster *cluster.Cluster
	console report.Console
	retries *wait.RetryPolicy
	cache   *wait.Cache

	// group is nil unless the runner has to keep in step with others. shared has what those of a namespace read once.
	group  *group
	shared *shared
	tick   time.Duration
	// opened means that the workload has been read, and unopened is why it cannot be.
	opened   bool
	unopened error
	// listedIn is set where the cluster has yet to prove that it is the one that a record lists.
	listedIn *record.Cluster
	// sentClaim means that the workload may have a claim of this job.
	sentClaim bool

	session release.Session
	// uid is the workload's, from the first observation. Another one means that it was deleted and made again.
	uid           types.UID
	serverVersion string
	// askedVersion waits for the server's version. It is nil unless that is on its way.
	askedVersion func() string
	// observation and decision are the last ones. observation is nil before the first decision.
	observation *release.Observation
	decision    release.Decision

	// laterTrial waits for the settings that admission would change. It is nil until the workload has been read.
	laterTrial func() []string

	// namespace waits for the lists that the preflight needs. It is nil for a job that has no preflight.
	namespace func() namespaceLists
	routing   routingLists
	config    configuration
	access    accessReview
	checks    checkRunner
	events    sync.WaitGroup
	notes     []string
}

func newRunner(request release.Request, c *cluster.Cluster, console report.Console, newID string) *runner {
	retries := &wait.RetryPolicy{Limit: request.ProgressTimeout}
	return &runner{
		request: request, cluster: c, console: console, retries: retries, cache: wait.NewCache(c, retries), tick: tick, shared: newShared(),
		session: release.Session{NewID: newID, Records: &record.Reader{}, Resources: map[schema.GroupVersionKind]schema.GroupVersionResource{}},
	}
}

// runCommand moves the target until moving ends, which another target's failure brings about as a signal does. ctx ends only by a signal.
func runCommand(ctx, moving context.Context, r *runner) report.Report {
	r.checks = checkRunner{request: r.request, cluster: r.cluster, console: r.console, retries: r.retries}
	defer r.cache.Close()
	err := r.run(moving)
	if err != nil && errors.Is(context.Cause(moving), errOtherFailed) && outcome.Of(err) == outcome.Error {
		err = errOtherFailed
	}
	giveBack := err != nil && r.group != nil && r.group.fail()
	series := r.checks.stop()
	log := r.crashLog(ctx, err) // before parking, which can remove the pod
	end := r.decision.Action
	if err != nil {
		end = release.Fail{Err: r.failed(ctx, err, giveBack)}
	}
	r.events.Wait()
	result := release.Report(r.request, r.observation, r.session, end)
	result.Context, result.Server, result.Namespace = r.cluster.Context, r.cluster.Host(), r.cluster.Namespace
	if result.Checks, result.Notes = series, r.notes; errors.Is(err, errOtherFailed) {
		result.Result, result.Message = "", ""
	}
	result.Log = log
	finishConfig(ctx, r, &result)
	return result
}

// open reads the workload and its record.
func open(ctx context.Context, r *runner) (o release.Observation, err error) {
	if err := r.useNewerVersion(ctx); err != nil {
		return o, err
	}
	// This request goes alone. Until one has been answered, each would open a connection of its own.
	if _, err := r.cache.Add(ctx, r.request.Workload.Query()); err != nil {
		return o, err
	}
	if o, err = r.read(); err == nil && o.RecordIsStale() {
		if _, err = r.cache.Add(ctx, o.Workload().Queries()...); err == nil {
			o, err = r.read()
		}
	}
	r.opened = true
	return o, cmp.Or(checkIsListed(r.listedIn, r.request.Workload, string(r.uid), r.cluster), err)
}

func (r *runner) run(ctx context.Context) error {
	if !r.opened && r.unopened == nil {
		_, r.unopened = open(ctx, r)
	}
	if r.unopened != nil {
		return r.unopened
	}
	if r.request.NeedsPreflight() {
		r.namespace = r.shared.start(func() namespaceLists { return r.listNamespace(ctx) })
	}
	r.askServerVersion(ctx)
	if err := r.loop(ctx); err != nil || r.request.Command != release.Plan {
		return err
	}
	r.tell(r.checks.try(ctx, *r.observation, r.session))
	return cmp.Or(ctx.Err(), r.access.result())
}

// failed parks what the job was moving, and gives an error of the cluster its remedy.
func (r *runner) failed(ctx context.Context, err error, giveBack bool) error {
	switch {
	case errors.Is(err, errOtherFailed):
	case ctx.Err() != nil:
		err = errSignal
	case outcome.Of(err) == outcome.Error:
		err = r.explain(ctx, err)
	}
	if giveBack && r.sentClaim {
		r.session.GiveBack()
		if err := stop(ctx, r, parkAfterError); err != nil {
			r.console.Warn(fmt.Sprintf("could not give up the claim on %s: %v. Nothing has moved; to free it, roll back", r.request.Workload, err))
		}
	} else if phase := release.ParkingPhase(r.decision, outcome.Of(err)); phase != "" {
		if parkErr := r.park(ctx, phase, err); parkErr != nil {
			r.console.Warn(fmt.Sprintf("could not park %s: %v. It stays within its batch; run this job again, or roll back", r.request.Workload, parkErr))
		}
	}
	return err
}

func (r *runner) park(ctx context.Context, phase record.Phase, cause error) error {
	limit := parkAfterError
	if phase == record.Failed || errors.Is(cause, errOtherFailed) {
		limit = parkAfterFailure
	}
	r.session.Stop(phase, cause, time.Now().Add(limit*2/3))
	return stop(ctx, r, limit)
}

// stop carries out the decisions of a session that is stopping.
func stop(ctx context.Context, r *runner, limit time.Duration) error {
	parking, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	// A write that was cut short may have been applied.
	if err := r.cache.Refresh(parking); err != nil {
		return err
	}
	return r.loop(parking)
}

// tell passes on a decision's warnings and notes. Many decisions repeat them, and each is shown once.
func (r *runner) tell(d release.Decision) {
	for _, warning := range d.Warnings {
		r.console.Warn(warning) // the console drops repeats
	}
	for _, note := range d.Notes {
		if !slices.Contains(r.notes, note) {
			if r.notes = append(r.notes, note); r.request.Group == nil { // most targets have the same notes, so a group tells them at its end
				r.console.Info(note)
			}
		}
	}
}

func (r *runner) client(resource schema.GroupVersionResource) dynamic.ResourceInterface {
	return r.cluster.Dynamic.Resource(resource).Namespace(r.cluster.Namespace)
}

// inBackground starts work, and gives the function that waits for its result.
func inBackground[T any](work func() T) func() T {
	result := sync.OnceValue(work)
	go func() {
		defer utilruntime.HandleCrash()
		result()
	}()
	return result
}
