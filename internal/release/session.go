package release

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/preflight"
	"github.com/org/batch-release-action/internal/record"
	"github.com/org/batch-release-action/internal/workload"
)

// Session is what a job has learnt beside the cluster's state. It is never stored: a job that is run again
// repeats a dry run, a grace period or a bake, and loses nothing else.
type Session struct {
	// NewID is the id of a release that the job starts without having been given one.
	NewID string
	// Resources has the API resource of each kind that Observation.KindToResolve has named.
	Resources map[schema.GroupVersionKind]schema.GroupVersionResource
	// Records spares parsing one record again and again. It may be nil.
	Records *record.Reader
	// Namespace is set where Request.NeedsPreflight.
	Namespace preflight.Namespace
	DryRun    DryRunResult
	Admission Admission
	Checks    Checks
	// Found has the answers to Searches, and is nil while those are still to be made.
	Found live.Objects
	// ConfigWaits means that the new template names an object which is created only once every target has been claimed.
	ConfigWaits bool
	// NothingChanges means that every target of a group runs the release's version already.
	NothingChanges bool

	// id is the release that the job acts on, from its first observation.
	id string
	// began is the time of that observation.
	began time.Time
	// joined means that the job has seen that release open.
	joined bool
	// progressed means that it has seen the release on its way to a batch.
	progressed bool
	// wrote means that a write has been sent, and may have been applied.
	wrote bool
	// touched is the release for which the job has written to another object than the workload. If a second job ends that
	// release meanwhile, this one still has to undo its own write.
	touched *record.Release
	// trafficChanged is when traffic last changed, or may have. routerChanged means that the job has changed the router, or waited for it.
	trafficChanged time.Time
	routerChanged  bool
	// routeWritten is when the job last changed the router's rules, or else first waited for it.
	routeWritten  time.Time
	misconfigured misconfiguredPods
	// stableRestarts is each container's highest restartCount in the stable pods that the job has seen, and nil if it has seen none.
	stableRestarts map[string]int
	bake           bake
	// stop is set once the job has failed, and only parks.
	stop *stop
}

// DryRunResult is the answer to the last DryRun action.
type DryRunResult struct {
	// Asked is the digest of the template that was sent, and Template is what the API server made of it.
	Asked    string
	Template workload.Template
}

// Checks is the state of the last StartChecks action.
type Checks struct {
	Batch      int
	BeforeNext bool
	Passed     bool
	// Failed names the check that Err is about.
	Failed string
	Err    error
}

type stop struct {
	phase record.Phase
	// failure is the cause, for the record.
	failure string
	// until is how long to wait for the controller to come to rest, which parking needs.
	until time.Time
	// giveBack means that the release has not begun, and only its claim is to be taken back.
	giveBack bool
}

// Observed takes in a complete observation, before it is decided on. The first one settles which release the job acts on.
func (s *Session) Observed(request Request, o Observation) (err error) {
	release := o.record.Release
	if s.id == "" {
		s.began = o.now()
		if s.id, err = identify(request, *s, o); err != nil {
			return err
		}
		// Without Traffic in the record, a job was stopped on its way, and may have changed the traffic a moment ago.
		if release != nil && release.Phase != record.Held && release.Traffic == nil {
			s.trafficChanged = o.now()
		}
		s.misconfigured = misconfiguredPods{}
	}
	if release != nil {
		s.Found = foundBeside(request)
	}
	if release != nil && release.ID == s.id && !release.Phase.Ended() {
		s.joined, s.progressed = true, s.progressed || release.Phase == record.Progressing
	}
	s.bake = s.bake.observed(o)
	for _, pod := range o.status.Stable.Pods {
		if s.stableRestarts == nil {
			s.stableRestarts = map[string]int{}
		}
		for _, r := range pod.Restarts {
			s.stableRestarts[r.Container] = max(s.stableRestarts[r.Container], r.Count)
		}
	}
	if s.stableRestarts != nil {
		lost := lostOf(o, o.status.Stable).asRestarts()
		s.stableRestarts[lost.Container] = max(s.stableRestarts[lost.Container], lost.Count)
	}
	for _, pod := range o.workload.State.Pods {
		s.misconfigured.observed(pod, o.now())
	}
	return nil
}

// Acting notes that a decision is being carried out.
func (s *Session) Acting(d Decision, now time.Time) {
	s.bake = s.bake.acting(d, now)
	s.routeWritten = routeWrittenAfter(d, s.routeWritten, now)
	if d.Traffic != NoTrafficChange {
		s.trafficChanged, s.routerChanged = now, s.routerChanged || d.Traffic == RouterChange
	}
}

// Waiting notes that a decision waits for other targets. Where it would pass a batch, the pods go on passing meanwhile.
func (s *Session) Waiting(d Decision, now time.Time) {
	if d.Record != nil && d.Record.Release != nil && d.Record.Release.Phase == record.Parked {
		s.bake = s.bake.acting(waitf(Baking, "baked"), now)
	}
}

// Wrote notes that a decision's write has been sent and was not rejected as a conflict. Its answer may have been lost.
func (s *Session) Wrote(o Observation, d Decision, now time.Time) {
	s.wrote = true
	if open := o.record.Open(); open != nil && is[WriteObject](d) {
		s.touched = open
	}
	s.Acting(d, now)
}

// ParkingPhase is the phase in which a job that ends with this result has to leave the workload, after its last decision.
// It is empty where the job has moved nothing that needs parking.
func ParkingPhase(last Decision, result outcome.Result) record.Phase {
	failure, _ := last.Action.(Fail)
	switch {
	case !last.Advancing:
		return ""
	case result == outcome.Error: // a signal or an outage says nothing about the version
		return record.Parked
	case result == outcome.Unhealthy || failure.Park:
		return record.Failed
	}
	return ""
}

// Stop makes every later decision one that parks the workload. Past until, the phase is recorded without parking.
func (s *Session) Stop(phase record.Phase, cause error, until time.Time) {
	if s.stop = (&stop{phase: phase, until: until}); phase == record.Failed {
		s.stop.failure = textToStore(cause)
	}
}

// GiveBack makes every later decision one that takes the job's claim off the workload.
func (s *Session) GiveBack() { s.stop = &stop{giveBack: true} }

// Stopping reports whether Stop or GiveBack has been called.
func (s *Session) Stopping() bool { return s.stop != nil }
