package runner

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/release"
	"github.com/org/batch-release-action/internal/report"
)

const (
	// logTimeout keeps a node that does not answer from delaying the end of a job.
	logTimeout  = 5 * time.Second
	maxLogBytes = 256 << 10
)

// crashLog is the end of the log of the container that has failed the job, or empty. It fails nothing: the permission is optional.
func (r *runner) crashLog(ctx context.Context, cause error) report.Log {
	if r.observation == nil {
		return report.Log{}
	}
	crash := release.CrashToShow(r.request, *r.observation, r.session, cause)
	if crash.Pod == "" {
		return report.Log{}
	}
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	text, err := r.readLog(ctx, crash)
	if text == "" && !apierrors.IsForbidden(err) { // a crashing container has often ended again, or restarted, since it was seen
		crash.Previous = !crash.Previous
		text, _ = r.readLog(ctx, crash)
	}
	switch {
	case apierrors.IsForbidden(err):
		r.tell(release.Decision{Notes: []string{"with get on pods/log in its Role, this job would show the last lines of the container's log; " +
			"batch-release role --pod-logs grants it"}})
	case text == "" && err != nil:
		r.tell(release.Decision{Notes: []string{fmt.Sprintf("cannot read the log of container %s in pod/%s: %v", crash.Container, crash.Pod, err)}})
	}
	w := release.ConfigOf(r.request, *r.observation, r.session)
	if text, err = hideSecrets(ctx, r.cluster, r.request.Version.Config, append(w.New.Sorted(), w.Stable.Sorted()...), text); err != nil {
		r.tell(release.Decision{Notes: []string{fmt.Sprintf("the container's log is left out, because %v; see it with kubectl logs", err)}})
	}
	return report.Log{Pod: crash.Pod, Container: crash.Container, Text: text}
}

func (r *runner) readLog(ctx context.Context, crash release.Crash) (string, error) {
	text, err := r.cluster.Core.Get().Namespace(r.cluster.Namespace).Resource(live.Pods.Resource).Name(crash.Pod).SubResource("log").
		Param("container", crash.Container).Param("previous", strconv.FormatBool(crash.Previous)).
		Param("tailLines", strconv.Itoa(report.LogLines)).Param("limitBytes", strconv.Itoa(maxLogBytes)).Do(ctx).Raw()
	switch {
	case err != nil:
		return "", err
	case strings.HasPrefix(string(text), "unable to retrieve container logs"): // the kubelet's own words, which come with status 200
		return "", errors.New("the kubelet has removed that run")
	}
	return string(text), nil
}
