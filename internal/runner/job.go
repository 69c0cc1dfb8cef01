package runner

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/org/batch-release-action/internal/cluster"
	"github.com/org/batch-release-action/internal/release"
	"github.com/org/batch-release-action/internal/report"
	"github.com/org/batch-release-action/internal/workload"
)

// Job is a command for its targets: each of its workloads in each of its clusters.
type Job struct {
	// Workloads are named, or else Selector finds them.
	Workloads []workload.Ref
	Selector  string
	Clusters  []Connection
	// Request is the command for one target. Its error is outcome.Faults.
	Request func(workload.Ref, *cluster.Cluster) (release.Request, error)
	// Connect reaches a cluster that the job does not name and a record does.
	Connect func(ctx context.Context, context, namespace string) (*cluster.Cluster, error)
	// Report is the report of a job that ends before it has a target.
	Report func(error) report.Report
	// Begin is told how many targets there are, before they move. It may be nil.
	Begin func(targets int)
}

// Connection is a context's cluster, or why it cannot be used.
type Connection struct {
	Context string
	Cluster *cluster.Cluster
	Err     error
}

// Run carries out a job. When ctx ends, it parks the release and reports an error.
func Run(ctx context.Context, job Job, console report.Console) report.Report {
	s := &survey{job: job, console: console, newID: time.Now().UTC().Format("20060102-150405-") + rand.String(4)}
	defer s.close()
	s.findTargets(ctx)
	if len(s.targets) == 0 {
		r := release.Combine(job.Report(nil), s.failures)
		if c := job.Clusters[0].Cluster; len(job.Clusters) == 1 {
			r.Context, r.Server = c.Context, c.Host()
		}
		return r
	}
	if job.Begin != nil {
		job.Begin(len(s.targets))
	}
	s.warnOfHelmSiblings(ctx)
	s.saveMemory()
	parts := s.run(ctx, s.runners())
	result := s.combine(parts)
	if !slices.ContainsFunc(parts, func(part report.Report) bool { return release.RollsBackAfter(s.targets[0].request, part) }) {
		return result
	}
	if ctx.Err() != nil { // the signal came while the failed batch was being parked
		result.Message += "\nA signal has stopped the job before its rollback"
		return result
	}
	if release.SomeCompleted(parts, result.Release) {
		result.Message += "\nIt is too late for a rollback, because a target has completed: end the others with finalize or rollback, then run undo"
		return result
	}
	console.Info("rolling back, because the batch has failed: " + result.Message)
	s.close()
	rollbacks := make([]*runner, len(s.targets))
	for i, t := range s.targets {
		rollbacks[i] = newRunner(release.RollbackRequest(t.request, result.Release), t.cluster, t.console, s.newID)
		defer rollbacks[i].cache.Close()
	}
	return release.WithRollback(result, s.combine(s.run(ctx, rollbacks)))
}

func (s *survey) run(ctx context.Context, runners []*runner) []report.Report {
	if len(runners) == 1 && runners[0].request.Group == nil {
		return []report.Report{runCommand(ctx, ctx, runners[0])}
	}
	return runSideBySide(ctx, runners, len(s.failures) > 0)
}

func (s *survey) combine(parts []report.Report) report.Report {
	if len(parts) == 1 && len(s.failures) == 0 && s.targets[0].request.Group == nil {
		return parts[0]
	}
	whole := release.Combine(s.job.Report(nil), append(parts, s.failures...))
	for _, note := range whole.Notes {
		s.console.Info(note)
	}
	return whole
}
