package workload

import (
	"cmp"
	"slices"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/override"
	"github.com/org/batch-release-action/internal/plan"
)

const (
	cloneStrategyPath    override.Path = "/spec/updateStrategy"
	cloneSurgePath                     = cloneStrategyPath + "/maxSurge"
	cloneUnavailablePath               = cloneStrategyPath + "/maxUnavailable"
)

// cloneSet writes the partition as a percentage where one resolves, so that scaling keeps the batch's share.
type cloneSet struct{ *partitioned }

func openCloneSet(w Workload) Driver {
	replicas := number(w.Object, replicasPath)
	own := budget{surge: resolve(w.Saved.Original(w.Object, cloneSurgePath), replicas, roundUp)}
	own.unavailable = resolve(cmp.Or(w.Saved.Original(w.Object, cloneUnavailablePath), any("20%")), replicas, own.surge == 0)

	p := readPartitioned(w, kruiseSummary(w, replicas), partitioning{
		parent: cloneStrategyPath, held: "100%", keeping: func(old int) any { return clonePartitionFor(w.Plan, old, replicas) },
		kept: keptClones((cloneStrategyPath + "/partition").In(w.Object.Object), replicas), own: own,
	})
	p.status.Scalable, p.status.OptionalPermissions = true, change.Permissions(live.Pods, "", "delete")
	if style := w.Plan.Style.Rules(); !style.ReplacesPods && !style.SecondWorkload || minReadyPath.In(w.Object.Object) == raisedMinReady {
		return openBlueGreenCloneSet(cloneSet{p})
	}
	return cloneSet{p}
}

// clonePartitionFor keeps so many pods old. Where it can, it is the rest of the plan's own percentage: 10% of 3 is one pod,
// and scaling to 30 must not make that a third.
func clonePartitionFor(p *plan.Plan, old, replicas int) any {
	for _, batch := range p.Batches {
		rest := plan.Percent(99) // the controller updates at least one pod under any percentage below 100
		if batch.Replicas.Percent {
			rest = plan.Percent(100 - batch.Replicas.Value)
		}
		if old > 0 && batch.Replicas.Pods(replicas) == replicas-old && keptClones(rest.String(), replicas) == old {
			return rest.String()
		}
	}
	return proportional(old, replicas, roundUp)
}

func (c cloneSet) Step(goal Goal) (Move, error) {
	if goal.Aim == Park {
		return c.park(c.parkedSettings(), c.surging()), nil
	}
	move, err := c.partitioned.Step(goal)
	if !move.Routine || !c.status.Reconciled {
		return move, err
	}
	// The controller deletes the pods that it has marked in turn, and stops at a ready one that a budget protects.
	// An unready pod behind that one then uses up the budget for good.
	pods := slices.Concat(c.status.Stable.Pods, c.status.New.Pods)
	i := slices.IndexFunc(pods, func(pod *live.Pod) bool { return pod.Ready && pod.MarkedForDeletion })
	if i < 0 {
		return move, nil
	}
	move = routinef("the controller has yet to delete pod/%s; see whether a PodUnavailableBudget protects it", pods[i].Name)
	if goal.Aim == Revert {
		move = c.deleteUnready().or(move)
	}
	return move, nil
}

// parkedSettings go with the stable template, under which the partition counts the new pods. A higher one would make scaling
// down remove only stable pods. The pause holds the CloneSet if someone puts the new template back.
func (c cloneSet) parkedSettings() override.Values {
	pods := min(len(c.status.New.Pods), c.replicas)
	partition := proportional(pods, c.replicas, roundUp)
	if pods == 0 {
		partition = c.held
	} else if c.currentMayBeNew() { // scaling up would fill a percentage from status.currentRevision
		partition = int64(pods)
	}
	return keepingHistory(override.Values{c.partition(): partition, c.pause(): true})
}

// Validate refuses the one setting of v1beta1 that our writes in v1alpha1 would erase. v1alpha1 does not show the field,
// but metadata.managedFields names it.
func (c cloneSet) Validate(template Template) error {
	const (
		field override.Path = "/spec/scaleStrategy/excludePreparingDelete"
		label string        = "apps.kruise.io/cloneset-scaling-exclude-preparing-delete"
	)
	if len(override.Managers(c.Object, nil, field)) > 0 && c.Object.GetLabels()[label] != "true" {
		return outcome.Refusef("%s sets %s, which OpenKruise drops from a write in v1alpha1 such as ours; "+
			"give it the label %s=true, which keeps it, or remove the field if it is false", c.Ref, field, label)
	}
	return c.partitioned.Validate(template)
}

// keptClones resolves a partition as the controller does, which is how a batch resolves: 99% of 5 is 4.
func keptClones(partition any, replicas int) int {
	if text, isText := partition.(string); isText {
		size, _ := plan.ParseSize(text) // the webhook has validated it
		return size.Pods(replicas)
	}
	return min(resolve(partition, replicas, roundUp), replicas)
}
