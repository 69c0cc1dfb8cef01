package live

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// CanaryLabel tells a canary Deployment and its pods from the main ones.
const CanaryLabel = "batch-release/canary"

// Pod has only the fields of a pod that a release needs, so that thousands fit in memory.
type Pod struct {
	Name            string
	UID             types.UID
	ResourceVersion string
	Created         time.Time
	Controller      types.UID
	ControllerName  string
	OtherOwners     []metav1.OwnerReference
	// Revision is the controller-revision-hash label, else pod-template-hash.
	Revision string
	Canary   bool
	Node     string
	// NodeDown means that the pod was ready until its node stopped being so.
	NodeDown bool
	// Inactive pods are terminating or have ended, and no count includes them. KilledAt is the end of their grace period.
	Inactive   bool
	KilledAt   time.Time
	Ready      bool
	ReadySince time.Time
	// ReadinessGates show which load balancers register the pod.
	ReadinessGates []corev1.PodReadinessGate
	// Changing pods are unready only because their controller is about to update or delete them.
	Changing bool
	// MarkedForDeletion pods are in the queue of those that OpenKruise deletes.
	MarkedForDeletion bool
	// Problem says why the pod is not ready, where it says so itself.
	Problem Problem
	// Restarts is set for a ready pod too.
	Restarts Restarts
	// Loss is set for a pod that the kubelet has rejected or evicted.
	Loss *Loss
	// PullingAgain means that its Problem is a failed pull, and that Events show another one under way.
	PullingAgain bool
}

// Problem is what keeps a pod from being ready.
type Problem struct {
	Kind      ProblemKind
	Container string
	Reason    string
	// Running means that the container runs, and only its probes keep it from being ready.
	Running bool
}

// ProblemKind says how likely a problem is to pass by itself. Worse ones are greater.
type ProblemKind int

// The kinds of problem.
const (
	None          ProblemKind = iota
	Starting                  // running or about to, and not ready yet
	Unschedulable             // may pass when a node arrives
	Misconfigured             // its image or configuration cannot be had
	Crashed                   // it ran, and is down now
)

func (p Problem) String() string {
	if p.Container == "" {
		return cmp.Or(p.Reason, "not ready")
	}
	return "container " + p.Container + ": " + p.Reason
}

// Available reports whether the pod has been ready for minReady.
func (p *Pod) Available(minReady time.Duration, now time.Time) bool {
	return p.Ready && !p.Inactive && (minReady == 0 || !p.ReadySince.Add(minReady).After(now))
}

// PodOf keeps what matters of a pod.
func PodOf(pod *corev1.Pod) *Pod {
	p := &Pod{
		Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion, Created: pod.CreationTimestamp.Time, Node: nodeOf(pod),
		Revision: cmp.Or(pod.Labels[appsv1.ControllerRevisionHashLabelKey], pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]),
		Canary:   pod.Labels[CanaryLabel] != "",
		Inactive: pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded,
	}
	if pod.DeletionTimestamp != nil {
		p.KilledAt = pod.DeletionTimestamp.Time
	}
	for _, owner := range pod.OwnerReferences {
		if owner.Controller != nil && *owner.Controller {
			p.Controller, p.ControllerName = owner.UID, owner.Name
		} else {
			p.OtherOwners = append(p.OtherOwners, owner)
		}
	}
	for _, condition := range pod.Status.Conditions {
		switch {
		case condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue:
			p.Ready, p.ReadySince = true, condition.LastTransitionTime.Time
		case condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse:
			p.Problem = Problem{Kind: Unschedulable, Reason: condition.Reason + ": " + condition.Message}
			if missingClaim.MatchString(condition.Message) {
				p.Problem.Kind = Misconfigured
			}
		}
	}
	if !p.Ready {
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if problem := problemOf(status, updatedInPlace(pod)); problem.Kind > p.Problem.Kind {
				p.Problem = problem
			}
		}
	}
	if p.Problem.Running && slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == p.Problem.Container && c.RestartPolicy == nil }) {
		p.Problem.Reason = "an init container that has not finished"
	}
	p.Restarts, p.Loss = restartsOf(pod), lossOf(pod)
	p.followNode(pod)
	if p.followKruise(pod); !p.Ready && p.Problem.Kind == None {
		p.Problem = waitingFor(pod)
	}
	p.ReadinessGates = pod.Spec.ReadinessGates
	return p
}

var missingClaim = regexp.MustCompile(`persistentvolumeclaim "[^"]*" not found`)

// waitingFor is the problem of an unready pod whose containers show none.
func waitingFor(pod *corev1.Pod) Problem {
	if pod.Spec.NodeName == "" && pod.Status.Phase == corev1.PodPending {
		for _, volume := range pod.Spec.Volumes {
			if claim := volume.PersistentVolumeClaim; claim != nil { // the scheduler says nothing while it waits for a volume to be made
				return Problem{Kind: Starting, Reason: "not scheduled yet; see whether persistentvolumeclaim/" + claim.ClaimName + " is bound"}
			}
		}
		return Problem{Kind: Starting, Reason: "not scheduled yet"}
	}
	for _, gate := range pod.Spec.ReadinessGates {
		met := func(c corev1.PodCondition) bool {
			return c.Type == gate.ConditionType && c.Status == corev1.ConditionTrue
		}
		if len(pod.Status.ContainerStatuses) > 0 && !slices.ContainsFunc(pod.Status.Conditions, met) {
			return Problem{Kind: Starting, Reason: "its readiness gate " + string(gate.ConditionType) + " is not True"}
		}
	}
	return Problem{}
}

// nodeOf also knows the node of a daemon pod that is not scheduled yet.
func nodeOf(pod *corev1.Pod) string {
	return cmp.Or(pod.Spec.NodeName, requiredNode(pod))
}

// requiredNode is the node that a daemon pod was made for, and empty for other pods.
func requiredNode(pod *corev1.Pod) string {
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return ""
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}

var misconfigurations = []string{
	"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError", "RegistryUnavailable",
	"SignatureValidationFailed", "CreateContainerConfigError", "CreateContainerError",
}

// Misconfiguration is what a Misconfigured pod lacks. It stays the same while the reason's words change, as from ErrImagePull to ImagePullBackOff.
type Misconfiguration struct{ lacks, container string }

// Misconfiguration is for a pod whose Problem is Misconfigured.
func (p *Pod) Misconfiguration() Misconfiguration {
	switch reason, _, _ := strings.Cut(p.Problem.Reason, ":"); {
	case strings.HasPrefix(reason, "CreateContainer"):
		return Misconfiguration{"configuration", p.Problem.Container}
	case p.PullingAgain || slices.Contains(misconfigurations, reason):
		return Misconfiguration{"image", p.Problem.Container}
	}
	return Misconfiguration{"volume", p.Problem.Container}
}

// problemOf is what keeps a container from being ready.
// A run that began before the pod was updated in place was another version's.
func problemOf(status corev1.ContainerStatus, updated time.Time) Problem {
	p := Problem{Kind: Starting, Container: status.Name}
	waiting, ended := status.State.Waiting, cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	switch {
	case status.Ready:
		return Problem{}
	case status.State.Running != nil:
		p.Reason, p.Running = "running, but not ready", true
	case waiting != nil && slices.Contains(misconfigurations, waiting.Reason):
		p.Kind, p.Reason = Misconfigured, describeWaiting(waiting)
	case ended != nil && beganBefore(ended, updated):
		p.Reason = "restarting for an update in place"
	case ended != nil:
		p.Kind, p.Reason = Crashed, describeExit(ended)
		if status.RestartCount == 1 {
			p.Reason += ", 1 restart"
		} else if status.RestartCount > 1 {
			p.Reason += fmt.Sprintf(", %d restarts", status.RestartCount)
		}
		if waiting != nil {
			p.Reason = waiting.Reason + ", " + p.Reason
		} else if status.RestartCount > 0 && backsOff(ended) { // the kubelet can show it as terminated for most of the back-off
			p.Reason = "CrashLoopBackOff, " + p.Reason
		}
	case waiting != nil:
		p.Reason = waiting.Reason
	default:
		return Problem{}
	}
	return p
}
