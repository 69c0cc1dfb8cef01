package runner

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/org/batch-release-action/internal/release"
)

// tick wakes a waiting job for what only the clock brings: minReadySeconds, grace, the end of a bake. It costs no request.
const tick = 100 * time.Millisecond

// tickPerTarget makes the tick of many targets longer, so that their decisions together take no more of the processor.
const tickPerTarget = 10 * time.Millisecond

// gatherPerPod is a pause between two decisions, for each pod that is still starting. A decision reads all pods, so it
// would be wasteful to make one for each event, and only the last few events of a wait are urgent.
const gatherPerPod = 500 * time.Microsecond

// statusLag is how long the workload's status gets to confirm our count of pods, before we list them again instead.
// A write ahead of that status would conflict with it anyway.
const statusLag = 300 * time.Millisecond

// loop observes, decides, carries out one action, and repeats. The cache must be empty or just refreshed.
func (r *runner) loop(ctx context.Context) error {
	clock := newProgressClock()
	writer := r.newWriter(clock)
	var differsSince, waitingSince time.Time
	var waitingAt release.Milestone
	// fresh means that the observation comes from lists made just now, and not from watches, which can lag one another.
	for fresh := true; ctx.Err() == nil; {
		o, err := r.observe(ctx)
		if err != nil {
			return err
		}
		if err := chooseConfig(ctx, r, o); err != nil {
			return err
		}
		began := time.Now()
		d := release.Decide(r.request, o, r.session)
		r.observation, r.decision = &o, d
		milestone := release.MilestoneOf(o, r.session, d)
		_, fails := d.Action.(release.Fail)
		if fails && r.group != nil { // confirming that takes time, in which no other target may pass
			r.group.fallBack(r)
		}
		if !waitingSince.IsZero() {
			fresh = fresh && milestone == waitingAt && time.Since(waitingSince) < freshWhileWaiting
		}
		idle := clock.idle(o, d)
		late := idle > release.ProgressLimit(r.request, o) && !r.session.Stopping()

		if d.Confirmation() != release.StatusDiffers || fresh || late || !waitingSince.IsZero() {
			differsSince = time.Time{}
		} else if differsSince = cmp.Or(differsSince, began); time.Since(differsSince) < statusLag {
			if err := r.cache.Await(ctx, statusLag/4); err != nil {
				return err
			}
			continue
		}
		// A watch can fall silent without ending, so a timeout needs fresh reads too. A write that has been confirmed once,
		// and waits for other targets, needs them again only when it can be made.
		stillWaits := !waitingSince.IsZero() && milestone == waitingAt && !r.group.lets(r)
		if !fresh && (needsFreshReads(d) && !stillWaits || late) {
			if err := r.refresh(ctx, o, d); err != nil {
				return err
			}
			if fresh, waitingSince = true, (time.Time{}); !late {
				clock.exclude(began)
			}
			continue
		}

		r.tell(d)
		if r.group != nil && !fails && !r.session.Stopping() {
			goOn, err := awaitOthers(ctx, r, o, d, milestone)
			if err != nil {
				return err
			}
			if !goOn || stillWaits && !fresh && needsFreshReads(d) {
				waitingAt, waitingSince = milestone, cmp.Or(waitingSince, began)
				clock.exclude(began)
				continue
			}
			waitingSince, r.sentClaim = time.Time{}, r.sentClaim || milestone.Rank == release.Checked
		}
		switch action := d.Action.(type) {
		case release.Done:
			return nil
		case release.Fail:
			return r.withEvent(ctx, action)
		}
		if late {
			return r.timedOut(ctx, o, d)
		}
		r.session.Acting(d, time.Now())
		switch action := d.Action.(type) {
		case release.DryRun:
			err = r.dryRun(ctx, action)
			clock.exclude(began)
		case release.StartChecks:
			r.checks.start(ctx, o, action)
		case release.WriteWorkload, release.WriteObject:
			confirmed := d.Confirmation() != release.Unconfirmed
			if confirmed && d.Progress.Wanted > 0 && d.Progress.Ready == d.Progress.Wanted {
				r.console.Progress(d.Progress) // the count at which the wait ended
			}
			removing := time.Now()
			if err := r.checks.removeJobs(ctx, o, d); err != nil {
				return err
			}
			clock.exclude(removing)
			err = writer.write(ctx, o, d, fresh)
			// After a conflict, mostly with the controller's status, the cache is no older than the reads that confirmed the write.
			fresh = fresh && confirmed && writer.conflict != nil
		case release.Wait:
			r.showProgress(o, d.Progress, idle)
			time.Sleep(min(tick, time.Duration(release.StartingPods(r.request, o))*gatherPerPod))
			fresh, err = false, r.cache.Await(ctx, r.tick)
			if writer.retries.Reset(); r.cache.Disconnected() {
				clock.exclude(began)
			}
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func needsFreshReads(d release.Decision) bool {
	_, fails := d.Action.(release.Fail)
	return fails || d.Confirmation() == release.FreshReads || d.Confirmation() == release.StatusDiffers
}

// timedOut says why nothing has progressed.
func (r *runner) timedOut(ctx context.Context, o release.Observation, d release.Decision) error {
	if c, writes := changeOf(o, d); writes {
		return fmt.Errorf("could not %s within %s, because something keeps changing or undoing it; stop what else writes to it, then run this job again",
			c.Says, r.request.ProgressTimeout)
	}
	return r.withEvent(ctx, release.Timeout(r.request, o, d))
}
