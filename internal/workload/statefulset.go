package workload

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/override"
)

const (
	rollingUpdatePath     override.Path = "/spec/updateStrategy/rollingUpdate"
	partitionPath                       = rollingUpdatePath + "/partition"
	updateUnavailablePath               = rollingUpdatePath + "/maxUnavailable"
	updateSurgePath                     = rollingUpdatePath + "/maxSurge"
)

// statefulSet lowers the partition step by step, and only while every pod is up. The controller looks only at the pods
// above the partition, and would take a ready pod while one below is down; a quorum may depend on it.
//
// The controller keeps a revision as long as a pod runs it, and the latest other one under any history limit but 0.
// So only a limit of 0 is raised, where the API server allows that.
type statefulSet struct {
	revisioned
	object *appsv1.StatefulSet
	update appsv1.RollingUpdateStatefulSetStrategy
	// slots has a place for each replica, counted from ordinals.start as the partition is. A missing pod is nil.
	slots        []*live.Pod
	firstOrdinal int
	// partition is at most the number of slots.
	partition int
	// atOnce is maxUnavailable, which the API server keeps only where its feature gate is open.
	atOnce int
}

func openStatefulSet(w Workload) Driver {
	object := live.As[appsv1.StatefulSet](w.Object)
	replicas := int(ptr.Deref(object.Spec.Replicas, 0))
	t := &statefulSet{
		revisioned: readRevisioned(w, summary{
			replicas: replicas, minReady: userMinReady(w, object.Spec.MinReadySeconds), strategy: string(object.Spec.UpdateStrategy.Type),
			observed: object.Status.ObservedGeneration >= object.Generation, updateRevision: object.Status.UpdateRevision,
		}),
		object: object, update: ptr.Deref(object.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{}),
		slots: make([]*live.Pod, replicas), firstOrdinal: int(ptr.Deref(object.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start),
	}
	t.partition = min(int(ptr.Deref(t.update.Partition, 0)), replicas)
	t.atOnce = max(1, scaled(t.update.MaxUnavailable, replicas, roundDown))
	for _, pod := range w.State.Pods {
		if pod.Controller != w.Object.GetUID() {
			continue
		}
		t.count(pod)
		ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, w.Ref.Name+"-"))
		if i := ordinal - t.firstOrdinal; err == nil && i >= 0 && i < replicas && !pod.Inactive {
			t.slots[i] = pod
		}
	}

	s := &t.status
	s.NewDesired, s.MinAvailable = len(s.New.Pods), max(0, replicas-t.atOnce)
	if s.Current.Digest == w.Target.Digest {
		s.NewDesired = t.updated(t.target)
	}
	s.Peak = func(int, int, bool) int { return replicas }
	s.Settings, s.HoldField = []override.Path{partitionPath}, partitionPath
	s.HeldByRelease = isUnlimited(t.update.Partition)
	s.Scalable, s.Permissions = true, change.Permissions(live.Pods, "", "delete")
	if isUnlimited(object.Spec.RevisionHistoryLimit) {
		s.Settings = append(s.Settings, historyPath)
	}
	if t.keepsNoHistory() {
		// With no pods left, the controller takes the live template's revision for the current one, whatever the partition.
		s.Scaling, s.AllNewAfterZero = "scaling up between jobs adds pods of the new version", true
		s.Warnings = []string{fmt.Sprintf("%s has revisionHistoryLimit 0, which a release raises only from Kubernetes 1.34. So it parks with the new template in place, "+
			"and its stable revision goes with its last stable pod, after which rollback has nothing to go back to; raise the limit to 1 or more", w.Ref)}
	}
	return t
}

func (t *statefulSet) hasLimitZero() bool {
	return ptr.Deref(t.object.Spec.RevisionHistoryLimit, 1) == 0
}

func (t *statefulSet) keepsNoHistory() bool {
	return t.hasLimitZero() && !allowsHistoryChange(t.State.ServerVersion)
}

// partitioned are the settings for a partition.
func (t *statefulSet) partitioned(partition int64) override.Values {
	settings := override.Values{partitionPath: partition}
	if !t.rolls() {
		settings[strategyTypePath] = string(appsv1.RollingUpdateStatefulSetStrategyType) // no other strategy has a partition
	}
	if t.hasLimitZero() && !t.keepsNoHistory() {
		return keepingHistory(settings)
	}
	return settings
}

func (t *statefulSet) rolls() bool {
	return t.object.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType
}

// updated counts the pods that run the live template's revision, or will at this partition.
func (t *statefulSet) updated(revision string) int {
	count := len(t.slots) - t.partition
	for _, pod := range t.slots[:t.partition] {
		if pod != nil && Runs(pod, revision) {
			count++
		}
	}
	return count
}

func (t *statefulSet) Validate(Template) error {
	if t.status.HeldByRelease {
		return errLostRecord(t.Ref)
	}
	if partition := ptr.Deref(t.update.Partition, 0); partition > 0 {
		return outcome.Refusef("%s has partition %d, set by someone else; finish that rollout and set the partition to 0, then start again", t.Ref, partition)
	}
	if t.keepsNoHistory() {
		for i, batch := range t.Plan.Batches[:len(t.Plan.Batches)-1] {
			if replicas := len(t.slots); replicas > 0 && batch.Replicas.Pods(replicas) >= replicas {
				return outcome.Refusef("%s has revisionHistoryLimit 0, so after batch %d, which replaces every pod, there would be no revision to roll back to; "+
					"raise the limit, or make that batch the last", t.Ref, i+1)
			}
		}
	}
	return t.validate()
}

func (t *statefulSet) Step(goal Goal) (Move, error) {
	move, err := t.step(goal)
	return t.namingTerminating(move, anyPod), err
}

func (t *statefulSet) step(goal Goal) (Move, error) {
	switch goal.Aim {
	case Hold:
		return t.write(override.Values{partitionPath: unlimited}, nil, "hold %s with a partition", t.Ref), nil
	case Advance:
		return t.advance(goal.Pods)
	case Park:
		var obstacle string
		if t.keepsNoHistory() {
			obstacle = "its revisionHistoryLimit is 0"
		}
		return t.park(t.partitioned(t.parkedPartition()), obstacle), nil
	case Finish:
		if move := includeBlockingPod(t); move.Writes() {
			return move, nil
		}
		if move, err := t.advance(len(t.slots)); err != nil || !move.Reached() {
			return move, err
		}
		return t.handOver(t.status.New), nil
	case Revert:
		return t.revert()
	case Restore:
		return t.restore(goal.Template), nil
	case RemoveHold:
		if t.partition > 0 {
			settings := resettingHistory(override.Values{partitionPath: int64(0)}, isUnlimited(t.object.Spec.RevisionHistoryLimit) && allowsHistoryChange(t.State.ServerVersion))
			return t.write(settings, goal.Template, "take the partition off %s", t.Ref), nil
		}
	}
	return Move{}, nil
}

// holdWith changes the template in a way that replaces no pod.
func (t *statefulSet) holdWith(template Template, version string) Move {
	return t.write(t.partitioned(unlimited), template, "give %s the %s template, held by a partition", t.Ref, version)
}

func (t *statefulSet) advance(batch int) (Move, error) {
	target := t.status.New
	switch {
	case target.Template == nil:
		return Move{}, errNoTarget(t.Ref)
	case t.status.Current.Digest != t.Target.Digest:
		return t.putNewTemplate(batch), nil
	case !t.status.Reconciled:
		return NotReconciled, nil
	}
	return t.deleteBlockingPod().or(t.lowerPartition(t.target, batch)).or(t.await(target, batch)), nil
}

// putNewTemplate saves a parked StatefulSet a write, by lowering the partition with the template.
func (t *statefulSet) putNewTemplate(batch int) Move {
	if t.target != "" && t.status.Reconciled && t.partition == len(t.slots) {
		if step := t.lowerPartition(t.target, batch); step.Writes() {
			return t.write(step.Override, t.status.New.Template, "give %s the new template, and lower its partition to %d", t.Ref, step.Override[partitionPath])
		}
	}
	return t.holdWith(t.status.New.Template, "new")
}

// deleteBlockingPod deletes an old pod above the partition that is down already, because an ordered controller waits for it
// to become ready first. That controller makes it again only if every pod below it is up.
func (t *statefulSet) deleteBlockingPod() Move {
	first := slices.IndexFunc(t.slots, func(pod *live.Pod) bool { return !t.available(pod) })
	if t.parallel() || first < t.partition {
		return Move{}
	}
	if pod := t.slots[first]; pod != nil && !pod.Ready && !Runs(pod, t.target) {
		return deletePod(pod, "which is old and not ready")
	}
	return Move{}
}

func (t *statefulSet) parallel() bool {
	return t.object.Spec.PodManagementPolicy == appsv1.ParallelPodManagement
}

// lowerPartition takes the partition one step towards so many pods of the live template's revision.
func (t *statefulSet) lowerPartition(revision string, pods int) Move {
	missing := pods - t.updated(revision)
	if missing <= 0 {
		return Move{}
	}
	var down string
	for i, pod := range t.slots {
		if !t.available(pod) || i >= t.partition && !Runs(pod, revision) {
			down = t.Ref.Name + "-" + strconv.Itoa(i+t.firstOrdinal)
		}
	}
	// A pod that is down already costs nothing to replace, once those that were replaced before it are up.
	replacing := slices.ContainsFunc(t.slots[t.partition:], func(pod *live.Pod) bool { return !t.available(pod) || !Runs(pod, revision) })
	next := t.partition
	for taken := 0; !replacing && missing > 0 && taken < t.atOnce; next-- {
		pod := t.slots[next-1]
		if pod != nil && Runs(pod, revision) {
			continue
		}
		if down != "" && pod != nil && pod.Ready {
			break
		}
		missing, taken = missing-1, taken+1
	}
	if next == t.partition {
		return routinef("pod/%s is not ready, and no ready pod is replaced meanwhile", down)
	}
	return t.write(t.partitioned(int64(next)), nil, "update the pods of %s from number %d up", t.Ref, next)
}

func (t *statefulSet) revert() (Move, error) {
	stable := t.status.Stable
	switch {
	case stable.Template == nil:
		return Move{}, errNoStable(t.Ref, t.Stable)
	case t.status.Current.Digest != stable.Template.Digest():
		return t.holdWith(stable.Template, "stable"), nil
	case !t.status.Reconciled:
		return NotReconciled, nil
	}
	if move := t.replaceBroken(); !move.Reached() {
		return move, nil
	}
	if t.status.Total() > len(stable.Pods) {
		if !t.rolls() {
			// Under OnDelete a missing pod comes back stable, and under a partition it may not.
			if slices.Contains(t.slots, nil) {
				return NotReady, nil
			}
			return t.holdWith(stable.Template, "stable"), nil
		}
		if move := t.lowerPartition(t.stable, len(t.slots)); !move.Reached() {
			return move, nil
		}
		return t.complete(t.status, stable), nil
	}
	return t.handOver(stable), nil
}

// replaceBroken deletes an unready pod of another version, which the controller would wait for without end.
func (t *statefulSet) replaceBroken() Move {
	for i, pod := range t.slots {
		switch {
		case pod == nil || pod.Ready || Runs(pod, t.stable):
		case i >= t.partition || t.object.Status.CurrentRevision == t.stable: // it will come back stable
			return deletePod(pod, "which is new and not ready")
		case !t.parallel() || t.update.MaxUnavailable != nil:
			// An ordered controller replaces nothing while this pod is down, and one that knows maxUnavailable counts it.
			return t.write(override.Values{partitionPath: int64(i)}, nil, "update the pods of %s from number %d up", t.Ref, i)
		default: // this controller would take the ready pods above it first
			move := t.write(override.Values{strategyTypePath: string(appsv1.OnDeleteStatefulSetStrategyType), partitionPath: nil}, nil,
				"switch %s to OnDelete, so that pod/%s comes back stable", t.Ref, pod.Name)
			move.Set = override.Values{rollingUpdatePath: nil}
			return move
		}
	}
	return Move{}
}

func (t *statefulSet) handOver(version Group) Move {
	if move := t.restore(nil, historyPath); move.Writes() {
		return move
	}
	return t.complete(t.status, version)
}

func (t *statefulSet) restore(template Template, keep ...override.Path) Move {
	move := t.write(t.Saved.Originals(t.Object, keep...), template, "restore the settings of %s", t.Ref)
	// The API server defaults partition to 0 wherever rollingUpdate exists. So a user who had no partition had no
	// rollingUpdate either, and the whole map is removed.
	if original, overridden := move.Override[partitionPath]; overridden && original == nil {
		if len(override.Managers(t.Object, nil, updateUnavailablePath)) > 0 { // someone has set maxUnavailable in it since
			move.Override[partitionPath] = int64(0)
			return t.write(move.Override, template, "restore the settings of %s", t.Ref)
		}
		delete(move.Override, partitionPath)
		set := override.Values{rollingUpdatePath: nil}
		maps.Copy(set, move.Set)
		move.Set = set
	}
	return move
}
