package workload

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/override"
)

// templateMetadata is the canary's annotation that keeps the new template's own labels and annotations,
// so that the template can be had back without our additions. It is part of the record's format.
const templateMetadata = "batch-release/template-metadata"

// canary runs the batch in a second Deployment. The main one stays on the stable template, so no scaling adds a new pod.
// Both are paused, so that no restart or sync replaces the pods that a Service selects by their revision.
type canary struct {
	main *deployment
	// second is the canary Deployment, and nil while there is none. nameInUse means that someone else's has its name.
	second    *unstructured.Unstructured
	nameInUse bool
	// replicas and observed are the canary's spec.replicas, and whether its controller has seen that spec.
	replicas int
	observed bool
	pods     Group
	status   Status
}

func canaryQuery(main Ref) live.Query {
	return live.Query{Resource: deployments, Name: main.Name + "-canary"}
}

func openCanary(main *deployment) Driver {
	k := &canary{main: main, second: main.State.Objects.One(canaryQuery(main.Ref)), status: main.status}
	if k.second != nil && !k.hasOwner() && k.second.GetAnnotations()[templateMetadata] == "" { // a restored copy has no owner
		k.second, k.nameInUse = nil, true
	}
	s := &k.status
	s.Peak, s.Scaling, s.AllNewAfterZero, s.Settings = k.peak, "", false, []override.Path{pausedPath, historyPath}
	s.StatusMatchesPods = NotCounted // the main Deployment does not count the canary
	s.Permissions = append(change.Permissions(deployments, "", "create"), change.Permissions(deployments, k.name(), "list", "watch", "patch", "delete")...)
	s.New.Pods = slices.Clone(s.New.Pods)
	for _, pod := range main.State.Pods {
		if k.owns(pod) {
			k.pods.add(pod, s.MinReady, main.State.Now)
			s.New.add(pod, s.MinReady, main.State.Now)
		}
	}
	if s.New.Revision = ""; k.second != nil {
		k.readSecond()
	}
	return k
}

func (k *canary) hasOwner() bool {
	return slices.ContainsFunc(k.second.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == k.main.Object.GetUID() })
}

// owns goes by the name of a pod's ReplicaSet, because that is deleted before its pods are.
func (k *canary) owns(pod *live.Pod) bool {
	if !pod.Canary || k.nameInUse || k.main.sets.has(pod.Controller) {
		return false
	}
	// The Deployment controller shortens the Deployment's part of a name that would be too long.
	prefix, _ := strings.CutSuffix(pod.ControllerName, "-"+pod.Revision)
	return prefix == k.name() || len(pod.ControllerName) == validation.DNS1123SubdomainMaxLength && strings.HasPrefix(k.name(), prefix)
}

func (k *canary) readSecond() {
	s, object := &k.status, live.As[appsv1.Deployment](k.second)
	k.replicas, k.observed = int(ptr.Deref(object.Spec.Replicas, 0)), object.Status.ObservedGeneration >= object.Generation
	// We never change the canary's template, so its oldest ReplicaSet has the one that we made it with.
	made, asMade := replicaSet{}, true
	if sets := readReplicaSets(k.main.historyOf(k.second)); len(sets) > 0 {
		made, asMade = sets[0], sets[0].labelled.withoutHash().Digest() == TemplateOf(k.second).Digest()
	}
	s.New.Revision, s.Failure, s.HeldByRelease = made.hash, strings.Trim(s.Failure+"; "+made.failure, "; "), true
	main := k.main.status
	s.OnlyCanaryServes = k.pods.Ready > 0 && main.Replicas > 0 && main.Stable.Ready+main.New.Ready+main.Other.Ready == 0
	s.CanaryInTheWay = k.main.HandedOver && k.main.lacksRoom()

	template := TemplateOf(k.second).copy()
	var metadata map[string]any
	_ = json.Unmarshal([]byte(k.second.GetAnnotations()[templateMetadata]), &metadata) // a damaged annotation changes the digest, and is drift below
	if template["metadata"] = metadata; template.Digest() == k.main.Target.Digest {
		s.New.Template = template
	} else {
		asMade = false
	}
	if !asMade {
		s.Drift = append(s.Drift, fmt.Sprintf("deployment/%s has another pod template than we gave it, as after kubectl rollout restart", k.name()))
	}
	if len(override.Managers(k.second, nil, replicasPath)) > 0 { // someone else has scaled it
		s.NewDesired += k.replicas
	}
}

func (k *canary) name() string   { return canaryQuery(k.main.Ref).Name }
func (k *canary) Status() Status { return k.status }

func (k *canary) peak(from, to int, last bool) int {
	if last {
		return k.status.Replicas + from + min(k.main.own.surge, to)
	}
	return k.status.Replicas + to
}

func (k *canary) errNameInUse() error {
	return outcome.Refusef("deployment/%s exists and is not ours; rename or delete it, or use another style", k.name())
}

func (k *canary) Validate(template Template) error {
	if k.nameInUse {
		return k.errNameInUse()
	}
	if k.second != nil {
		return outcome.Refusef("deployment/%s is left from a release whose record is lost; run abandon with the image to go to, then start again", k.name())
	}
	if extra := k.main.Plan.CanaryMetadata; extra != nil {
		selector, err := labels.Parse(labelQuery(k.main.Object))
		if err == nil && !selector.Matches(labels.Merge(k.main.Template().Labels(), extra.Labels)) {
			return outcome.Refusef("the canary's labels %s change a label in the selector of %s (%s); use other keys",
				labels.Set(extra.Labels), k.main.Ref, selector)
		}
	}
	return k.main.Validate(template)
}

func (k *canary) Step(goal Goal) (Move, error) {
	switch goal.Aim {
	case Advance:
		return k.advance(goal.Pods)
	case Park:
		return k.holdMain(true), nil
	case Finish: // the canary stays until the main Deployment is complete
		target := k.main.status.New
		target.Template = k.status.New.Template
		move, err := k.main.finish(target)
		if err == nil && !move.Writes() && k.status.CanaryInTheWay {
			return k.removeForRoom(), nil
		}
		return move, err
	case Revert:
		move, err := k.main.revert()
		if err != nil || move.Writes() || k.second == nil || !k.main.status.Reconciled {
			return move, err
		}
		// One stable pod that is down for its own reasons must not keep the new version in service.
		switch main := k.main.status; {
		case len(main.New.Pods) == 0 && main.Stable.Ready >= max(1, main.MinAvailable):
			return k.remove(), nil
		case k.main.lacksRoom():
			return k.removeForRoom(), nil
		}
		return move, nil
	case RemoveHold:
		move := k.main.removeHold(goal.Template)
		if move.Reached() && k.second != nil { // the write records the end, after which the canary is deleted
			raised := isUnlimited(k.main.object.Spec.RevisionHistoryLimit)
			move = k.main.write(resettingHistory(override.Values{}, raised), goal.Template, "end the lost release of %s", k.main.Ref)
			move.Override = resettingHistory(override.Values{pausedPath: nil}, raised)
		}
		return move, nil
	case CleanUp:
		return k.remove(), nil
	default:
		return k.main.Step(goal)
	}
}

func (k *canary) advance(batch int) (Move, error) {
	main := k.main
	switch {
	case k.nameInUse:
		return Move{}, k.errNameInUse()
	case k.status.New.Template == nil:
		return Move{}, errNoTarget(main.Ref)
	case main.status.Stable.Template == nil:
		return Move{}, errNoStable(main.Ref, main.Stable)
	}
	if move := k.holdMain(main.Left == main.Target.Digest); !move.Reached() { // once, because a reconciler may keep undoing it
		return move, nil
	}
	switch {
	case k.second == nil:
		return do(change.Change{Verb: change.Create, Resource: deployments, Name: k.name(), Body: k.manifest(batch),
			Says: fmt.Sprintf("create deployment/%s with %s", k.name(), NewPods(batch))}), nil
	case k.replicas != batch:
		return k.patch(override.Values{replicasPath: int64(batch)}, "scale deployment/%s to %s", k.name(), NewPods(batch)), nil
	case k.status.New.Revision == "": // a paused Deployment gets no ReplicaSet
		return k.patch(override.Values{pausedPath: nil}, "resume deployment/%s", k.name()).or(NotReconciled), nil
	case !k.observed:
		return NotReconciled, nil
	}
	hold := override.Values{pausedPath: true}
	if !k.hasOwner() {
		owner := k.main.Owner()
		fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&owner) // it cannot fail: every field has a JSON type
		hold["/metadata/ownerReferences"] = []any{fields}
	}
	return k.patch(hold, "pause deployment/%s, so that nothing replaces its pods", k.name()).or(main.await(k.pods, batch)), nil
}

// holdMain pauses the main Deployment, and with restore puts the stable template back. After init it has the user's new
// template, which stays there until the canary keeps it.
func (k *canary) holdMain(restore bool) Move {
	main, paused := k.main, override.Values{pausedPath: true}
	switch {
	case restore && !main.StableAltered && main.status.Current.Digest == main.Target.Digest && k.second != nil:
		return main.write(paused, main.status.Stable.Template, "put %s back on the stable template", main.Ref)
	case !main.paused() && main.sets.wanted() != main.current.wanted:
		return NotReconciled // paused now, a rollout of someone else's would stay halfway
	}
	return main.write(paused, nil, "pause %s, so that nothing replaces its stable pods", main.Ref)
}

// patch is the move that gives the canary these values, or nothing if it has them.
func (k *canary) patch(values override.Values, format string, args ...any) Move {
	if values.AppliedTo(k.second) {
		return Move{}
	}
	return do(change.Change{Verb: change.Patch, Resource: deployments, Name: k.name(), ResourceVersion: k.second.GetResourceVersion(),
		Body: values.Patch(k.second), DespiteStatus: values.Operations(k.second), Says: fmt.Sprintf(format, args...)})
}

func (k *canary) manifest(replicas int) map[string]any {
	target := k.status.New.Template
	own, _ := json.Marshal(target["metadata"]) // it cannot fail: the template was decoded from JSON
	pod := unstructured.Unstructured{Object: target.copy()}
	podLabels := labels.Merge(pod.GetLabels(), labels.Set{live.CanaryLabel: "true"})
	if extra := k.main.Plan.CanaryMetadata; extra != nil {
		maps.Copy(podLabels, extra.Labels)
		if len(extra.Annotations) > 0 {
			pod.SetAnnotations(labels.Merge(pod.GetAnnotations(), extra.Annotations))
		}
	}
	pod.SetLabels(podLabels)

	spec, _, _ := unstructured.NestedMap(k.main.Object.Object, "spec")
	delete(spec, "paused")
	if spec["revisionHistoryLimit"] == int64(0) { // its first ReplicaSet shows whether someone has changed its template
		spec["revisionHistoryLimit"] = int64(1)
	}
	spec["replicas"], spec["template"] = int64(replicas), pod.Object
	_ = unstructured.SetNestedField(spec, "true", "selector", "matchLabels", live.CanaryLabel) // it cannot fail: selector and matchLabels are maps

	second := unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	second.SetGroupVersionKind(k.main.Object.GroupVersionKind())
	second.SetName(k.name())
	// Admission policies may require labels, and the pods' usually have them. The main Deployment's own labels would make a
	// GitOps tool take the canary for its own, and prune it.
	second.SetLabels(labels.Merge(podLabels, labels.Set{"app.kubernetes.io/managed-by": change.Manager}))
	second.SetAnnotations(map[string]string{templateMetadata: string(own)})
	second.SetOwnerReferences([]metav1.OwnerReference{k.main.Owner()})
	return second.Object
}

func (k *canary) removeForRoom() Move {
	move := k.remove()
	move.Change.Says += fmt.Sprintf(", because %s finds no room for its pods beside it", k.main.Ref)
	return move
}

func (k *canary) remove() Move {
	switch {
	case k.second != nil:
		return do(change.Change{Verb: change.Delete, Resource: deployments, Name: k.name(), UID: k.second.GetUID(),
			Says: "delete deployment/" + k.name(), Scalable: true})
	case len(k.pods.Pods) > 0:
		return routinef("%d pods of deployment/%s are left", len(k.pods.Pods), k.name())
	}
	return Move{}
}
