package workload

import (
	"encoding/json"

	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/override"
	"github.com/org/batch-release-action/internal/record"
)

// follower drives a workload that cannot run two versions at once, in a release of several. It keeps the stable template
// until the last batch. Both templates are in the record, because no revision may exist for the new one, or last for the stable one.
type follower struct {
	Workload
	// own is the driver of the workload's kind, which holds it and waits for its pods.
	own    Driver
	status Status
}

func openFollower(w Workload) Driver {
	f := follower{Workload: w, own: w.Ref.Kind.open(w)}
	f.status = f.own.Status()
	if w.Kept.Stable != nil {
		f.status.Stable.Template = w.Kept.Stable
	}
	f.status.Warnings, f.status.Scaling, f.status.AllNewAfterZero, f.status.ValidateTemplate = nil, "", false, nil
	return f
}

func (f follower) Status() Status { return f.status }

func (f follower) Validate(template Template) error {
	for _, t := range []Template{f.Template(), template} {
		if text, _ := json.Marshal(t); len(text) > record.MaxTemplateBytes { // it was decoded from JSON
			return outcome.Refusef("a pod template of %s takes %d bytes, and the record of a workload that changes only in the last batch has room for %d; "+
				"move its long values to a ConfigMap", f.Ref, len(text), record.MaxTemplateBytes)
		}
	}
	return f.own.Validate(template)
}

func (f follower) Step(goal Goal) (Move, error) {
	if f.status.New.Template == nil && (goal.Aim == Advance || goal.Aim == Finish) {
		return Move{}, errNoTarget(f.Ref)
	}
	switch goal.Aim {
	case Advance, Park:
		return f.keepStable()
	case Finish:
		if !f.HandedOver {
			move := f.switchTo(f.status.New.Template, "give %s the new template")
			move.HandsOver = true
			return move, nil
		}
	case Revert:
		if f.status.Current.Digest != f.Stable.Digest {
			return f.switchTo(f.status.Stable.Template, "restore the stable template and the settings of %s"), nil
		}
	}
	return f.own.Step(goal)
}

// keepStable takes back a template that the user's tool has applied since init. The hold stays, for a tool that applies it again.
// A CronJob has to go on running its Jobs, so it loses the hold with the same write.
func (f follower) keepStable() (Move, error) {
	settings := f.Saved.Originals(f.Object)
	if f.Ref.Kind.Name != cronJobKind {
		hold, err := f.own.Step(Goal{Aim: Hold})
		if err != nil {
			return hold, err
		}
		settings = override.Values{}
		if hold.Writes() {
			settings = hold.Override
		}
	}
	return f.write(settings, f.status.Stable.Template, "keep %s on the stable version until the last batch", f.Ref), nil
}

// switchTo leaves the pods to the workload's own strategy.
func (f follower) switchTo(template Template, says string) Move {
	move := f.write(f.Saved.Originals(f.Object), template, says, f.Ref)
	if move.Set != nil {
		move.Warning = runningJobs(f.Workload)
	}
	return move
}
