package runner

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/org/batch-release-action/internal/release"
	"github.com/org/batch-release-action/internal/report"
)

// checkOthers is how long the other targets get to find faults of their own, once one has failed before any write.
const checkOthers = 3 * time.Second

// errOtherFailed ends the runner of a target that has nothing wrong with it.
var errOtherFailed = errors.New("another target has failed")

// group keeps the runners of one job in step.
type group struct {
	runners []*runner
	// job ends only by a signal, and cancel ends the runners' own context.
	job     context.Context
	cancel  context.CancelCauseFunc
	routers sharedRouters

	mu         sync.Mutex
	milestones []release.Milestone
	// waiting has the runners that have been told not to go on.
	waiting []bool
	// claiming means that a claim has been let through, and begun that a later write has.
	claiming, begun        bool
	failed, nothingChanges bool
}

// runSideBySide gives each runner's report. failed means that the job has a target that could not be run.
func runSideBySide(ctx context.Context, runners []*runner, failed bool) []report.Report {
	moving, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	g := &group{runners: runners, job: ctx, cancel: cancel, milestones: make([]release.Milestone, len(runners)), waiting: make([]bool, len(runners))}
	if failed && runners[0].request.MovesTogether() {
		g.fail()
	}
	reports := make([]report.Report, len(runners))
	var running sync.WaitGroup
	for i, r := range runners {
		if r.tick = max(tick, time.Duration(len(runners))*tickPerTarget); r.request.MovesTogether() {
			r.group = g
		}
		running.Go(func() {
			defer utilruntime.HandleCrash()
			reports[i] = runCommand(ctx, moving, r)
		})
	}
	running.Wait()
	return append(reports, previewSharedRouters(runners)...)
}

// forWrite is the context of a write, which another target's failure does not cut short: it could be applied after the
// runner has looked for what to park or give back.
func forWrite(ctx context.Context, r *runner) context.Context {
	if r.group == nil || r.session.Stopping() {
		return ctx
	}
	return r.group.job
}

// reach tells the others how far a runner has come, and reports whether it may carry out its decision.
func (g *group) reach(r *runner, m release.Milestone) (goOn bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	own := slices.Index(g.runners, r)
	changed := g.milestones[own] != m
	g.milestones[own] = m
	g.nothingChanges = g.nothingChanges || !slices.ContainsFunc(g.milestones, func(m release.Milestone) bool { return !m.Unchanged })
	for i, other := range g.runners {
		if changed && i != own && g.waiting[i] && release.MayGoOn(g.milestones, i) {
			other.cache.Wake()
		}
	}
	switch {
	case g.failed && m.Waits:
		return false, errOtherFailed
	case g.nothingChanges != r.session.NothingChanges: // its decision is out of date
		r.session.NothingChanges = true
		r.cache.Wake()
		return false, nil
	}
	goOn = release.MayGoOn(g.milestones, own)
	if g.waiting[own] = !goOn; goOn && m.Waits && m.Rank != release.Finished {
		g.claiming, g.begun = g.claiming || m.Rank == release.Checked, g.begun || m.Rank > release.Checked
	}
	return goOn, nil
}

// fallBack holds the others up until the runner reaches a milestone again.
func (g *group) fallBack(r *runner) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.milestones[slices.Index(g.runners, r)].Rank = release.Checking
}

// lets reports whether a runner that waits could go on now.
func (g *group) lets(r *runner) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return release.MayGoOn(g.milestones, slices.Index(g.runners, r))
}

// fail stops the other runners. It reports whether claims have to be given back.
func (g *group) fail() (giveBack bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.failed:
	case g.claiming || g.begun:
		g.cancel(errOtherFailed)
	default:
		time.AfterFunc(checkOthers, func() {
			defer utilruntime.HandleCrash()
			g.cancel(errOtherFailed)
		})
		for _, r := range g.runners {
			r.cache.Wake()
		}
	}
	g.failed = true
	return g.claiming && !g.begun
}

// waitingTicks spaces out the decisions of a runner that only waits for others, which wake it when it may go on.
const waitingTicks = 20

// freshWhileWaiting is how long lists that have confirmed a write stay good for it while other targets catch up.
const freshWhileWaiting = time.Second

// awaitOthers reports whether a decision may be carried out now. Otherwise it waits for a change, here or in another target.
func awaitOthers(ctx context.Context, r *runner, o release.Observation, d release.Decision, m release.Milestone) (goOn bool, err error) {
	if m.Waits && m.Rank != release.Finished { // what would stop this target's write has to stop the others' too
		if err := errors.Join(r.access.result(), r.checkLaterTrial(d)); err != nil {
			return false, err
		}
	}
	if m.Rank == release.Checked {
		r.group.routers.add(slices.Index(r.group.runners, r), r.request, o)
	}
	if goOn, err = r.group.reach(r, m); goOn && m.Rank == release.Checked {
		return true, r.group.routers.check()
	} else if goOn || err != nil {
		return goOn, err
	}
	r.session.Waiting(d, time.Now())
	if d.Progress.Ready > 0 {
		r.showProgress(o, d.Progress, 0)
	}
	return false, r.cache.Await(ctx, waitingTicks*r.tick)
}
