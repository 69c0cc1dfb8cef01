package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/override"
	"github.com/org/batch-release-action/internal/record"
)

const (
	pausedPath      override.Path = "/spec/paused"
	deadlinePath    override.Path = "/spec/progressDeadlineSeconds"
	surgePath       override.Path = "/spec/strategy/rollingUpdate/maxSurge"
	unavailablePath override.Path = "/spec/strategy/rollingUpdate/maxUnavailable"
)

// raisedMinReady lets new pods serve but never count as available, so that the controller comes to rest at
// old = replicas - maxUnavailable, new = maxUnavailable + maxSurge. The progress deadline must be greater still.
const raisedMinReady = unlimited - 1

// defaultDeadline is what the API server makes of an unset progressDeadlineSeconds.
const defaultDeadline = 600

// deployment drives the rolling and blue-green styles. It writes to the Deployment alone, never to a ReplicaSet.
type deployment struct {
	Workload
	object *appsv1.Deployment
	// replaces is set in the rolling style, where a stable pod goes for each new one.
	replaces                bool
	sets                    replicaSetList
	stable, target, current replicaSet
	// own is the user's budget, which may be overridden on the object.
	own    budget
	status Status
}

func openDeployment(w Workload) Driver {
	d := readDeployment(w)
	if w.Plan.Style.Rules().SecondWorkload {
		return openCanary(d)
	}
	return d
}

var typedDeployment = live.Memoized(live.As[appsv1.Deployment])

func readDeployment(w Workload) *deployment {
	object := typedDeployment(w.Object)
	d := &deployment{Workload: w, object: object, replaces: w.Plan.Style.Rules().ReplacesPods, sets: readReplicaSets(w.History())}
	replicas, digest := int(ptr.Deref(object.Spec.Replicas, 0)), templateDigest(w.Object)
	d.stable, d.target, d.current = d.sets.find(w.Stable), d.sets.find(w.Target), d.sets.find(record.Revision{Digest: digest})
	d.own = budgetOf(d.userLimits(), replicas)

	const label = appsv1.DefaultDeploymentUniqueLabelKey
	s := Status{
		Replicas: replicas, Scalable: true, MinReady: userMinReady(w, object.Spec.MinReadySeconds),
		Reconciled: object.Status.ObservedGeneration >= object.Generation && d.sets.scaledTo(replicas),
		Current:    record.Revision{Digest: digest, Name: d.current.name},
		Stable:     Group{Revision: d.stable.hash, label: label, Template: d.stable.template},
		New:        Group{Revision: d.target.hash, label: label, Template: d.target.template},
		NewDesired: d.target.wanted, MinAvailable: max(0, replicas-d.own.unavailable), Peak: d.peak,
		Failure:   cmp.Or(d.current.failure, d.sets.endlessScaling(replicas, d.current, w.Object.GetNamespace())),
		Settings:  []override.Path{pausedPath, minReadyPath, deadlinePath, surgePath, unavailablePath, historyPath},
		HoldField: pausedPath, AllNewAfterZero: !d.replaces, HeldByRelease: d.minReadyRaised() || d.paused() && isUnlimited(object.Spec.ProgressDeadlineSeconds),
		Scaling: "scaling down and up between jobs can turn old pods into new ones",
	}
	if object.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		s.OneVersionOnly = "it has the Recreate strategy"
	}
	if s.New.Template == nil || d.target.digest() != w.Target.Digest {
		s.New.Template = targetAmong(w)
	}
	if digest == w.Stable.Digest {
		s.Stable.Template = w.Template()
	}
	for _, pod := range w.State.Pods {
		switch {
		case !d.sets.has(pod.Controller):
		case pod.Controller == d.stable.uid:
			s.Stable.add(pod, s.MinReady, w.State.Now)
		case pod.Controller == d.target.uid:
			s.New.add(pod, s.MinReady, w.State.Now)
		default:
			s.Other.add(pod, s.MinReady, w.State.Now)
		}
	}
	d.status = s
	d.status.StatusMatchesPods = d.statusMatchesPods()
	return d
}

// limits are maxSurge and maxUnavailable as they are on the object. The Recreate strategy has none.
func (d *deployment) limits() appsv1.RollingUpdateDeployment {
	return ptr.Deref(d.object.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
}

func (d *deployment) userLimits() appsv1.RollingUpdateDeployment {
	return appsv1.RollingUpdateDeployment{
		MaxSurge:       userValue(d.Workload, surgePath, d.limits().MaxSurge),
		MaxUnavailable: userValue(d.Workload, unavailablePath, d.limits().MaxUnavailable),
	}
}

func budgetOf(limits appsv1.RollingUpdateDeployment, replicas int) budget {
	return budget{surge: scaled(limits.MaxSurge, replicas, roundUp), unavailable: scaled(limits.MaxUnavailable, replicas, roundDown)}.usable()
}

func (d *deployment) statusMatchesPods() Match {
	var all, updated, ready int
	for _, pod := range slices.Concat(d.status.Stable.Pods, d.status.New.Pods, d.status.Other.Pods) {
		if all++; pod.Controller == d.current.uid {
			updated++
		}
		if pod.Ready {
			ready++
		}
	}
	counted := d.object.Status
	if d.status.Reconciled && all == d.sets.wanted() && all == int(counted.Replicas) &&
		updated == int(counted.UpdatedReplicas) && ready == int(counted.ReadyReplicas) {
		return Matches
	}
	return Differs
}

func (d *deployment) Status() Status { return d.status }

func (d *deployment) peak(from, to int, _ bool) int {
	if !d.replaces {
		return d.status.Replicas + to
	}
	return d.status.Replicas + min(d.own.surge, to-from)
}

// lacksRoom reports whether a quota or the scheduler holds up the live template's pods, while enough others are ready to serve.
func (d *deployment) lacksRoom() bool {
	s := d.status
	return s.Stable.Ready+s.New.Ready >= max(1, s.MinAvailable) && (strings.Contains(d.current.failure, "exceeded quota") ||
		slices.ContainsFunc(d.State.Pods, func(pod *live.Pod) bool {
			return pod.Controller == d.current.uid && !pod.Inactive && pod.Problem.Kind == live.Unschedulable
		}))
}

func (d *deployment) paused() bool { return d.object.Spec.Paused }
func (d *deployment) minReadyRaised() bool {
	return int64(d.object.Spec.MinReadySeconds) == raisedMinReady
}

func (d *deployment) Validate(Template) error {
	switch {
	case d.status.HeldByRelease:
		return errLostRecord(d.Ref)
	case d.paused():
		return outcome.Refusef("%s is paused by someone else; resume it (kubectl rollout resume), then start again", d.Ref)
	case d.status.OneVersionOnly != "" && !d.Follows:
		return outcome.Refusef("%s uses the Recreate strategy, which never runs two versions at once; change it to RollingUpdate", d.Ref)
	case d.current.name == "" || d.sets.wanted() != d.current.wanted:
		return errMidRollout(d.Workload, d.current.name)
	}
	return nil
}

func (d *deployment) Step(goal Goal) (Move, error) {
	switch goal.Aim {
	case Hold:
		move := d.write(override.Values{pausedPath: true}, nil, "pause %s", d.Ref)
		if ptr.Deref(d.object.Spec.RevisionHistoryLimit, 1) == 0 { // raising it now would conflict with the user's own apply
			move.Warning = fmt.Sprintf("%s has revisionHistoryLimit 0: if it is scaled to zero between your tool and batch 1, it loses the stable version "+
				"and gets no pod back; give it a limit of 1 or more", d.Ref)
		}
		return move, nil
	case Advance:
		return deploymentBatch{d, goal.Pods}.advance(goal.Stays)
	case Park:
		return d.park(), nil
	case Finish:
		return d.finish(d.status.New)
	case Revert:
		return d.revert()
	case Restore:
		move := d.write(d.originals(), goal.Template, "restore the settings of %s", d.Ref)
		move.DespiteStatus = true
		return move, nil
	case RemoveHold:
		return d.removeHold(goal.Template), nil
	default:
		return Move{}, nil
	}
}

// finish leaves the rest to the user's own strategy.
func (d *deployment) finish(target Group) (Move, error) {
	if !d.HandedOver && target.Template == nil {
		return Move{}, errNoTarget(d.Ref)
	}
	if move := d.handOver(target); !move.Reached() {
		return move, nil
	}
	move := d.complete(d.status, target)
	if !move.Reached() && d.paused() {
		return waitf("someone has paused %s; resume it with kubectl rollout resume", d.Ref), nil
	}
	return move, nil
}

// handOver restores the user's settings, with which the controller replaces the remaining pods. A rolling release does it
// in two writes: maxUnavailable stays at 0 until the surge's pods exist, because deletions would delay their creation.
// If the job is killed in between, the rollout still goes on wherever the cluster can schedule the surge.
func (d *deployment) handOver(target Group) (move Move) {
	const says = "let Kubernetes replace the remaining pods of %s"
	settings := keepingHistory(d.originals())
	switch own, overridden := settings[unavailablePath]; {
	case !d.HandedOver:
		if d.replaces && d.own.surge > 0 && d.own.unavailable > 0 && d.stable.wanted > 0 {
			settings[unavailablePath] = int64(0)
		}
		move = d.write(settings, target.Template, says, d.Ref)
		move.HandsOver = true
	case !overridden || (override.Values{unavailablePath: own}).AppliedTo(d.Object):
		return Move{}
	case !d.status.Reconciled || d.creating(d.target.wanted):
		return NotReconciled
	default:
		move = d.write(override.Values{unavailablePath: own}, nil, says, d.Ref)
	}
	move.DespiteStatus = true
	return move
}

func (d *deployment) revert() (Move, error) {
	stable := d.status.Stable
	if stable.Template == nil {
		return Move{}, errNoStable(d.Ref, d.Stable)
	}
	if move := d.stopRollout(); !move.Reached() {
		return move, nil
	}
	if move := d.write(d.originals(historyPath), stable.Template, "restore the stable template and the settings of %s", d.Ref); move.Writes() {
		return move, nil
	}
	return d.complete(d.status, stable), nil
}

// originals are the user's settings, unpaused. The API server wants progressDeadlineSeconds above minReadySeconds, and
// maxSurge or maxUnavailable above 0. Someone may have changed one field of such a pair meanwhile, so the other gives way.
func (d *deployment) originals(keep ...override.Path) override.Values {
	values := d.Saved.Originals(d.Object, keep...)
	values[pausedPath] = nil
	minReady := userValue(d.Workload, minReadyPath, d.object.Spec.MinReadySeconds)
	if ptr.Deref(userValue(d.Workload, deadlinePath, d.object.Spec.ProgressDeadlineSeconds), 0) <= minReady {
		values[deadlinePath] = min(int64(minReady)+defaultDeadline, unlimited)
	}
	zero := func(limit *intstr.IntOrString) bool { return limit != nil && scaled(limit, 100, roundUp) == 0 }
	if limits := d.userLimits(); zero(limits.MaxSurge) && zero(limits.MaxUnavailable) {
		values[unavailablePath] = int64(1)
	}
	return values
}

func (d *deployment) removeHold(template Template) Move {
	if !d.paused() && !d.minReadyRaised() {
		return Move{}
	}
	values := resettingHistory(override.Values{pausedPath: nil}, isUnlimited(d.object.Spec.RevisionHistoryLimit))
	if d.minReadyRaised() {
		values[minReadyPath] = nil
	}
	if isUnlimited(d.object.Spec.ProgressDeadlineSeconds) && (d.minReadyRaised() || d.object.Spec.MinReadySeconds < defaultDeadline) {
		values[deadlinePath] = nil
	}
	return d.write(values, template, "unpause %s and remove the release's settings", d.Ref)
}
