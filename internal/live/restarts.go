package live

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Restarts has an entry for each container of a pod that has restarted, init containers included.
type Restarts []ContainerRestarts

// ContainerRestarts is a container's restartCount, with when and how it last ended.
type ContainerRestarts struct {
	Container string
	Count     int
	Last      time.Time
	Reason    string
	Running   bool
}

// Total counts the restarts of all containers.
func (r Restarts) Total() (total int) {
	for _, container := range r {
		total += container.Count
	}
	return total
}

// Of counts the restarts of one container.
func (r Restarts) Of(container string) int {
	if i := slices.IndexFunc(r, func(c ContainerRestarts) bool { return c.Container == container }); i >= 0 {
		return r[i].Count
	}
	return 0
}

// RecoveredAfter is twice the kubelet's longest back-off, and the time after which it takes a container for recovered.
const RecoveredAfter = 10 * time.Minute

// backsOff reports whether the kubelet delays the start after this run, of a container that has restarted before.
func backsOff(run *corev1.ContainerStateTerminated) bool {
	return !beganBefore(run, run.FinishedAt.Add(-RecoveredAfter))
}

// restartsOf leaves out a container whose last restart was OpenKruise's update in place: its restartCount is that of earlier versions.
func restartsOf(pod *corev1.Pod) (restarts Restarts) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.RestartCount == 0 {
			continue
		}
		container := ContainerRestarts{Container: status.Name, Count: int(status.RestartCount), Running: status.State.Running != nil}
		ended, updated := cmp.Or(status.LastTerminationState.Terminated, status.State.Terminated), updatedInPlace(pod)
		if status.State.Terminated != nil && !status.Ready { // it is down again, and that run is the later one
			ended = status.State.Terminated
		}
		switch {
		case ended == nil && !updated.IsZero(), ended != nil && beganBefore(ended, updated):
			continue
		case ended != nil: // the kubelet forgets it once the dead container is garbage-collected
			container.Last, container.Reason = ended.FinishedAt.Time, describeExit(ended)
		}
		restarts = append(restarts, container)
	}
	return restarts
}

// beganBefore goes by the end of a run whose command never started, because its startedAt is unset or 1970.
func beganBefore(run *corev1.ContainerStateTerminated, moment time.Time) bool {
	if run.StartedAt.Unix() <= 0 {
		return run.FinishedAt.Time.Before(moment)
	}
	return run.StartedAt.Time.Before(moment)
}

// startErrors are the causes for which a runtime cannot start a container's command.
var startErrors = []string{"no such file or directory", "executable file not found", "permission denied", "exec format error", "is a directory"}

// describeExit never quotes the termination message: it can be the tail of the container's log, or name a variable's value.
func describeExit(ended *corev1.ContainerStateTerminated) string {
	reason := ended.Reason
	if i := slices.IndexFunc(startErrors, func(cause string) bool { return strings.Contains(ended.Message, cause) }); i >= 0 && reason == "StartError" {
		reason += ": " + startErrors[i]
	}
	return fmt.Sprintf("exit code %d (%s)", ended.ExitCode, reason)
}

var (
	// createErrors are the causes for which a runtime cannot create a container.
	createErrors = regexp.MustCompile(`no command specified|invalid UTF-8|unable to find user|no users found|[Aa]pp[Aa]rmor|seccomp|` +
		`failed to reserve container name|no space left on device|deadline exceeded|` + strings.Join(startErrors, "|"))
	expandedPath = regexp.MustCompile("(?s)SubPath `.*`")
)

// describeWaiting leaves out what can have a variable's value: a runtime's own words, and a path from subPathExpr.
func describeWaiting(waiting *corev1.ContainerStateWaiting) string {
	if waiting.Reason == "CreateContainerError" {
		return waiting.Reason + ": " + cmp.Or(createErrors.FindString(waiting.Message), "kubectl describe pod shows why")
	}
	return waiting.Reason + ": " + expandedPath.ReplaceAllString(waiting.Message, "SubPath")
}
