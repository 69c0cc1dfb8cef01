package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/report"
	"github.com/org/batch-release-action/internal/wait"
)

const (
	pollEvery = 500 * time.Millisecond
	// stuckAfter is how long a Job may have no pod, or one whose image or configuration cannot be had.
	stuckAfter = time.Minute
	// explainWithin is for the log and the Events, which are read even after the timeout.
	explainWithin = 5 * time.Second
	retryFor      = 30 * time.Second
)

func retrying(ctx context.Context, request func() error) error {
	return (&wait.RetryPolicy{Limit: retryFor}).Do(ctx, request)
}

// await polls, and so needs no watch on Jobs. A request that fails is made again, as long as there is time.
func (p jobProbe) await(ctx context.Context, name string) result {
	var pod *corev1.Pod
	for fine := time.Now(); ; {
		job, err := jobsIn(p.Cluster).Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return result{value: "a Job that something else deleted", remedy: "run this job again", explained: true}
		case apierrors.IsForbidden(err):
			return noJob(err, remedyRole)
		case err == nil:
			latest, err := p.latestPod(ctx, name)
			if pod = cmp.Or(latest, pod); err != nil || latest != nil && live.PodOf(latest).Problem.Kind != live.Misconfigured {
				fine = time.Now()
			}
			if got, ended := verdictOf(job, pod); ended {
				return p.withLog(ctx, got, pod)
			}
		}
		stuck := err == nil && time.Since(fine) > stuckAfter
		if sleep(ctx, pollEvery) != nil || stuck {
			return p.unfinished(ctx, name, pod)
		}
	}
}

// latestPod is nil where the Job has none.
func (p jobProbe) latestPod(ctx context.Context, job string) (*corev1.Pod, error) {
	var pods corev1.PodList
	err := p.Cluster.Core.Get().Namespace(p.Cluster.Namespace).Resource(live.Pods.Resource).Param("labelSelector", "batch.kubernetes.io/job-name="+job).Do(ctx).Into(&pods)
	if err != nil || len(pods.Items) == 0 {
		return nil, err
	}
	return new(slices.MaxFunc(pods.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })), nil
}

func verdictOf(job *unstructured.Unstructured, pod *corev1.Pod) (got result, ended bool) {
	conditions, _, _ := unstructured.NestedSlice(job.Object, "status", "conditions")
	for _, item := range conditions {
		switch condition, _ := item.(map[string]any); {
		case condition["status"] != "True":
		case condition["type"] == "Complete":
			return result{good: true, value: "a complete Job"}, true
		case condition["type"] == "Failed":
			got = result{outOfBounds: true, explained: true, value: "a failed Job", detail: fmt.Sprint(condition["message"])}
			if failed := failedContainer(pod); failed != nil {
				got.detail = fmt.Sprintf("container %s ended with exit code %d", failed.Name, failed.State.Terminated.ExitCode)
			}
			return got, true
		}
	}
	return result{}, false
}

func statusesOf(pod *corev1.Pod) []corev1.ContainerStatus {
	if pod == nil {
		return nil
	}
	return slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses)
}

func failedContainer(pod *corev1.Pod) *corev1.ContainerStatus {
	for _, status := range statusesOf(pod) {
		if status.State.Terminated != nil && status.State.Terminated.ExitCode != 0 {
			return &status
		}
	}
	return nil
}

// unfinished tells a test that hangs, which is a verdict, from one that has never begun.
func (p jobProbe) unfinished(ctx context.Context, job string, pod *corev1.Pod) result {
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return result{}
	case pod == nil:
		return result{value: "a Job without a pod", detail: p.lastWarning(ctx, job), remedy: remedyDenied, explained: true}
	case pod.Status.Phase == corev1.PodPending:
		return p.withLog(ctx, result{value: "a Job whose pod does not start", detail: live.PodOf(pod).Problem.String(),
			remedy: "correct its image or its configuration, or raise timeout", explained: true}, pod)
	}
	return p.withLog(ctx, result{outOfBounds: true, value: fmt.Sprintf("no end in %s", p.timeout), remedy: "raise timeout if it needs longer", explained: true}, pod)
}

// lastWarning is why a Job cannot create its pod, if the Events can be read.
func (p jobProbe) lastWarning(ctx context.Context, job string) string {
	ctx, cancel := context.WithTimeout(untimed(ctx), explainWithin)
	defer cancel()
	var events corev1.EventList
	_ = p.Cluster.Core.Get().Namespace(p.Cluster.Namespace).Resource("events").Param("fieldSelector", "type=Warning,involvedObject.name="+job).Do(ctx).Into(&events)
	if len(events.Items) == 0 {
		return ""
	}
	return live.SafeText(&events.Items[len(events.Items)-1])
}

// withLog adds the end of the log of the container that has failed, else of the first.
func (p jobProbe) withLog(ctx context.Context, got result, pod *corev1.Pod) result {
	if pod == nil || pod.Status.Phase == corev1.PodPending {
		return got
	}
	container := pod.Spec.Containers[0].Name
	if failed := failedContainer(pod); failed != nil {
		container = failed.Name
	}
	ctx, cancel := context.WithTimeout(untimed(ctx), explainWithin)
	defer cancel()
	log, err := p.Cluster.Core.Get().Namespace(pod.Namespace).Resource(live.Pods.Resource).Name(pod.Name).SubResource("log").
		Param("container", container).Param("tailLines", strconv.Itoa(report.LogLines)).Stream(ctx)
	if err != nil {
		p.Console.Info(fmt.Sprintf("cannot read the log of check %q: %v", p.check, err))
		return got
	}
	defer func() { _ = log.Close() }()
	var output tail
	_, _ = io.Copy(&output, log) // a part is better than nothing
	if got.output, err = p.HideSecrets(ctx, pod, output.String()); err != nil {
		p.Console.Info(fmt.Sprintf("the log of check %q is left out, because %v", p.check, err))
	}
	return got
}
