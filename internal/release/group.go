package release

import (
	"fmt"
	"math"

	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/record"
	"github.com/org/batch-release-action/internal/workload"
)

// A release of several targets is one release on each, under one id. Each decides for itself, and waits for the others
// only before a write that begins a batch, passes one, or completes the release.

// Group is what the request of one target knows of the others.
type Group struct {
	// ID is the release that the job acts on. It is empty where the target finds that by itself.
	ID string
	// Targets is for the record of a release that starts.
	Targets []record.Cluster
	// HasVersion means that the job was given a version, though perhaps none of it is for this workload.
	HasVersion bool
	// Completed is the release as a target has it that has ended it so, while another has it open. Otherwise it is nil.
	Completed *record.Entry
	// Workloads and AccessFlags name the whole release in a printed command.
	Workloads, AccessFlags []string
}

// MovesTogether reports whether a command's targets wait for each other, and all stop when one fails.
func (r Request) MovesTogether() bool {
	return r.Command == Init || r.Command == Advance || r.Command == Undo || r.Command == Finalize
}

// EndsOrReads reports whether a command does what it can where one of its targets cannot be reached.
func (r Request) EndsOrReads() bool {
	return r.Command == Rollback || r.Command == Abandon || r.Command == Status
}

func (r Request) hasVersion() bool { return r.Version.Given() || r.Group != nil && r.Group.HasVersion }

// Rank orders the points of a job at which targets meet. After Claimed come the beginning and the passing of each batch.
type Rank int

// The ranks before batch 1, and that of a target whose job is done.
const (
	Checking Rank = iota
	Checked
	Claimed
	Finished Rank = math.MaxInt
)

func begins(batch int) Rank { return Claimed + Rank(2*batch) }
func passes(batch int) Rank { return begins(batch) + 1 }

// Milestone is how far a target has come with a decision. It falls again when pods turn unready.
type Milestone struct {
	Rank Rank
	// Waits means that the decision may be carried out only once every target has come as far.
	Waits bool
	// Unchanged means that the release is known to leave the target as it is.
	Unchanged bool
}

// MilestoneOf is that of a decision.
func MilestoneOf(o Observation, session Session, d Decision) Milestone {
	var before record.Entry
	if own := o.record.Find(session.id); own != nil && (session.joined || is[Done](d)) { // an earlier attempt has the same id
		before = *own
	}
	after := before
	if d.Record != nil && d.Record.Release != nil && d.Record.Release.ID == session.id {
		after = d.Record.Release.Entry
	}
	m := Milestone{Rank: rankOf(after), Unchanged: passedOver(after) && !before.PassedOver}
	switch {
	case is[DryRun](d):
		m.Rank = Checking
	case is[Done](d): // one that had nothing to do goes on judging its pods while the others work
		m.Rank, m.Waits = Finished, !session.wrote
	case Claims(d):
		m.Rank, m.Waits = Checked, true
	case is[WriteWorkload](d) || is[WriteObject](d):
		m.Waits = m.Rank > rankOf(before) || d.Advancing && !session.wrote || after.Phase == record.Held && o.release.Claimed
	}
	return m
}

func rankOf(e record.Entry) Rank {
	switch {
	case e.ID == "":
		return Checking
	case e.Phase == record.Completed || e.Phase == record.Parked && e.Passed == e.Batch:
		return passes(e.Batch)
	}
	return begins(e.Batch)
}

// MayGoOn reports whether target i may carry out its decision. Claims are made one after the other, so that of two jobs
// with targets in common, one gets all that it needs.
func MayGoOn(all []Milestone, i int) bool {
	for k, other := range all {
		if all[i].Waits && (other.Rank < all[i].Rank || all[i].Rank == Checked && k < i && other.Rank < Claimed) {
			return false
		}
	}
	return true
}

// Claims reports whether a decision's write is a claim, which the job may still give back.
func Claims(d Decision) bool {
	return d.Record != nil && d.Record.Release != nil && d.Record.Release.Claimed
}

// asClaim turns the first write of a target's release into one of the record alone, which can be given back.
func asClaim(j job, first Decision) Decision {
	if j.request.Group == nil || first.Record == nil {
		return first
	}
	release := *first.Record.Release
	release.Phase, release.Batch, release.Passed, release.Claimed, release.PassedOver = record.Held, 0, 0, true, false
	release.Template, release.Saved, release.HandedOver = j.release.Template, j.release.Saved, false
	if j.session.ConfigWaits { // so that no job goes on without the manifest
		release.Templates.New = nil
	}
	return Decision{
		Action: WriteWorkload{Says: fmt.Sprintf("claim %s for release %s", j.ref(), release.ID)},
		Record: &record.Record{Release: &release, Ended: j.record.Ended},
	}.after(first)
}

// giveBack takes a claim off the record, and leaves no entry for it. Unless the job has written, the claim is another run's with the same id.
func giveBack(j job) Decision {
	if open := j.record.Open(); open == nil || open.ID != j.session.id || !open.Claimed || !j.session.wrote {
		return done()
	}
	return Decision{Record: &record.Record{Ended: j.record.Ended}, Action: WriteWorkload{Says: fmt.Sprintf("give up the claim on %s", j.ref())}}
}

// passedOver reports whether a release of several targets leaves this one as it is.
func passedOver(e record.Entry) bool {
	return len(e.Targets) > 0 && e.Target.Digest != "" && e.ChangesNothing()
}

// passOver takes such a target to batch n. Its record stays open, so that naming it still names the release.
func passOver(j job, n int) Decision {
	j.release.PassedOver = !j.session.NothingChanges
	if j.session.NothingChanges || n == len(j.release.Plan.Batches) {
		return j.end(record.Completed, nil)
	}
	j.release.Phase, j.release.Batch, j.release.Passed = record.Parked, n, n
	d := j.recorded(restore(j, nil))
	if n == 1 {
		d = d.noting(noteUnchanged(j))
	}
	return d
}

// restore is the step that ends a release. It leaves a target alone of which the release has overridden nothing:
// a pause on that one is someone else's.
func restore(j job, template workload.Template) Decision {
	if len(j.release.Targets) > 0 && len(j.release.Saved.Fields) == 0 && template == nil {
		return done()
	}
	return j.step(workload.Goal{Aim: workload.Restore, Template: template})
}

// completeWithOthers ends a target's release once another target has ended it as Completed: all were complete by then.
// A job of the last batch does so by itself, and judges the pods again.
func completeWithOthers(j job) Decision {
	group, open := j.request.Group, j.record.Open()
	if group == nil || group.Completed == nil || open == nil || open.ID != group.Completed.ID || !open.HandedOver && !passedOver(open.Entry) && open.Phase != record.Finalizing {
		return done()
	}
	if cell, _ := j.table().lookUp(); cell.task == taskFinalize || open.Phase == record.RollingBack || open.Abandoning {
		return done()
	}
	j.release.PassedOver = open.ChangesNothing() && (group.Completed.PassedOver || !group.Completed.ChangesNothing())
	return j.end(record.Completed, nil).noting(fmt.Sprintf("release %s has completed on another target, so it ends as Completed on %s too", open.ID, j.ref()))
}

// checkKnowsOthers stops a job that has met a release of other targets only after it had looked for them.
func checkKnowsOthers(j job) Decision {
	switch open, group := j.record.Open(), j.request.Group; {
	case open == nil || open.ID != j.session.id:
	case group == nil && len(open.Targets) > 0:
		return fail(outcome.Refusef("release %s of %s has %d targets, and began while this job was starting; run this job again", open.ID, j.ref(), open.CountTargets()))
	case group != nil && group.ID == "" && j.request.Starts() && !open.HasTargets(group.Targets):
		return fail(outcome.Refusef("%s is held by another job's release %s, which has other targets and began while this job was starting; "+
			"name all the workloads in one job, or run this one with another id once that has ended", j.ref(), open.ID))
	}
	return done()
}
