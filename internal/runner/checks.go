package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/check"
	"github.com/org/batch-release-action/internal/cluster"
	"github.com/org/batch-release-action/internal/config"
	"github.com/org/batch-release-action/internal/forward"
	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/plan"
	"github.com/org/batch-release-action/internal/release"
	"github.com/org/batch-release-action/internal/report"
	"github.com/org/batch-release-action/internal/traffic"
	"github.com/org/batch-release-action/internal/wait"
	"github.com/org/batch-release-action/internal/workload"
)

// checkRunner runs a batch's checks beside the loop, which goes on watching the pods and the record.
type checkRunner struct {
	request release.Request
	cluster *cluster.Cluster
	console report.Console
	retries *wait.RetryPolicy
	// deniedJobs means that these credentials may not look for Jobs.
	deniedJobs bool

	mu     sync.Mutex
	checks release.Checks
	// stable and next are the pods of the last observation.
	stable, next []*live.Pod
	// set and series are those of the batch since began, over all its rounds.
	set     *check.Set
	series  []report.CheckSeries
	began   time.Time
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (c *checkRunner) target(o release.Observation, values plan.Values, pods forward.Versions) check.Target {
	return check.Target{
		Values: values, Context: c.cluster.Context, Getenv: c.request.Getenv, Cluster: c.cluster, Console: c.console,
		Owner: o.Workload().Owner(), Pods: pods, Overtime: c.request.ProgressTimeout,
		HideSecrets: func(ctx context.Context, pod *corev1.Pod, log string) (string, error) {
			fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
			if err != nil {
				return "", err
			}
			return hideSecrets(ctx, c.cluster, c.request.Version.Config, config.UsesOf(fields).Sorted(), log)
		},
	}
}

func (c *checkRunner) start(ctx context.Context, o release.Observation, action release.StartChecks) {
	c.stop()
	ctx, c.cancel = context.WithCancel(ctx)
	if action.Batch != c.checks.Batch {
		c.series, c.began = nil, time.Now()
	}
	if action.Batch != c.checks.Batch || action.BeforeNext != c.checks.BeforeNext {
		c.set = check.New(release.ChecksToRun(c.request), c.target(o, action.Values, c.pods))
	}
	c.checks = release.Checks{Batch: action.Batch, BeforeNext: action.BeforeNext}
	offset := time.Since(c.began)
	c.running.Go(func() {
		defer utilruntime.HandleCrash()
		series, err := runChecks(ctx, c.set, action)
		failure, _ := errors.AsType[check.Failure](err)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.series, c.checks.Passed, c.checks.Err, c.checks.Failed = continued(c.series, series, offset), err == nil, err, failure.Name
	})
}

func runChecks(ctx context.Context, set *check.Set, action release.StartChecks) ([]report.CheckSeries, error) {
	if action.BeforeNext {
		return set.Once(ctx, action.Required)
	}
	return set.Bake(ctx, action.Length)
}

// observed passes the pods on to the checks, and gives their state.
func (c *checkRunner) observed(o release.Observation) release.Checks {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stable, c.next = release.PodsToCheck(o)
	return c.checks
}

func (c *checkRunner) pods() (stable, next []*live.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stable, c.next
}

// stop ends checks that are still running, and gives the last batch's results.
func (c *checkRunner) stop() []report.CheckSeries {
	if c.cancel != nil {
		c.cancel()
		c.running.Wait()
	}
	return c.series
}

// continued puts a batch's earlier results in front of those of a round that began so long after the first.
func continued(earlier, round []report.CheckSeries, offset time.Duration) []report.CheckSeries {
	for i := range min(len(earlier), len(round)) {
		for k := range round[i].Samples {
			round[i].Samples[k].After += offset
		}
		round[i].Samples = slices.Concat(earlier[i].Samples, round[i].Samples)
	}
	return round
}

// try is the plan command's look at each check's source. What it finds is no failure, because the jobs that run a batch
// may have another network, and the new version other metrics.
func (c *checkRunner) try(ctx context.Context, o release.Observation, session release.Session) (told release.Decision) {
	checks := release.ChecksToRun(c.request)
	if len(checks) == 0 {
		return told
	}
	trial := release.TrialOfChecks(c.request, o, session)
	target := c.target(o, trial.Values, func() (stable, next []*live.Pod) { return trial.Pods, trial.Pods })
	notes, warnings := check.New(checks, target).Try(ctx)
	return release.Decision{Notes: notes, Warnings: append(warnings, trial.Warnings...)}
}

// removeJobs deletes the Jobs of runs that were killed, before the write that closes a release's record.
func (c *checkRunner) removeJobs(ctx context.Context, o release.Observation, d release.Decision) error {
	look, known := release.JobsToRemove(o, d)
	if !look || !known && c.deniedJobs {
		return nil
	}
	c.stop()
	retry := c.retries.DoUnlessForbidden // most Roles have no rights to Jobs
	if known {
		retry = c.retries.Do
	}
	err := retry(ctx, func() error { return check.RemoveJobs(ctx, c.cluster, o.Workload().Owner()) })
	if c.deniedJobs = apierrors.IsForbidden(err); err == nil || !known && c.deniedJobs { // a release that ran with these credentials has made none
		return nil
	}
	err = fmt.Errorf("cannot remove the Jobs that the checks of %s may have left: %w; this job needs list and delete on jobs.batch", c.request.Workload, err)
	if c.request.Command == release.Abandon { // it must end whatever else is broken, and the Jobs have a deadline and a lifetime
		c.console.Warn(err.Error())
		return nil
	}
	return err
}

// CheckNeeds are the permissions that checks use in the release of a workload. The namespace may be empty.
func CheckNeeds(checks []plan.Check, ref workload.Ref, p *plan.Plan, namespace string) check.Needs {
	values := plan.Values{Namespace: namespace, Workload: ref.Name}
	if p.Traffic != nil {
		values.PreviewService = traffic.PreviewName(p.Traffic.Service)
	}
	return check.NeedsOf(checks, values)
}

// permissions are those that a job must have for the checks of its bakes. The last batch has none, and only warns.
func (c *checkRunner) permissions() []change.Permission {
	request := c.request
	if request.Plan == nil || request.Command != release.Advance && request.Command != release.Undo || request.Batch == len(request.Plan.Batches) {
		return nil
	}
	return CheckNeeds(release.ChecksToRun(request), request.Workload, request.Plan, c.cluster.Namespace).Required
}
