package release

import (
	"fmt"
	"slices"

	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/record"
	"github.com/org/batch-release-action/internal/report"
)

// RollsBackAfter reports whether rollback-on-failure adds a rollback to a job in which a target has this report.
func RollsBackAfter(request Request, r report.Report) bool {
	return request.RollbackOnFailure && r.Result == outcome.Unhealthy && r.Phase != "" && !record.Phase(r.Phase).Ended()
}

// SomeCompleted reports whether a target has ended the release as Completed, just before another failed. A rollback in the same
// job would leave them on different versions.
func SomeCompleted(parts []report.Report, id string) bool {
	return slices.ContainsFunc(parts, func(part report.Report) bool { return part.Release == id && part.Phase == string(record.Completed) })
}

// RollbackRequest is the rollback that follows a failure, of the release with the id.
func RollbackRequest(request Request, id string) Request {
	return Request{
		Command: Rollback, Workload: request.Workload, Group: request.Group, Release: id, Run: request.Run,
		ProgressTimeout: request.ProgressTimeout, AccessFlags: request.AccessFlags, Getenv: request.Getenv,
	}
}

// WithRollback is the report of a job whose batch has failed and was then rolled back. It stays unhealthy whatever became
// of the rollback, and shows the cluster as that has left it.
func WithRollback(failed, rollback report.Report) report.Report {
	r := failed
	if rollback.Phase != "" {
		r.Phase, r.Age, r.Versions, r.Drift, r.PreviewService = rollback.Phase, rollback.Age, rollback.Versions, rollback.Drift, rollback.PreviewService
		r.DesiredReplicas, r.UpdatedReplicas, r.UpdatedReadyReplicas = rollback.DesiredReplicas, rollback.UpdatedReplicas, rollback.UpdatedReadyReplicas
		r.ByVersion, r.Listed = rollback.ByVersion, rollback.Listed
		r.Next, r.NextCommand, r.RollbackCommand = rollback.Next, rollback.NextCommand, rollback.RollbackCommand
	}
	r.Notes = slices.Concat(failed.Notes, rollback.Notes)
	switch {
	case rollback.Result.ExitCode() == 0 && len(rollback.Listed) > 0:
		r.Message += fmt.Sprintf("\nRelease %s is rolled back: every target runs the stable version", failed.Release)
	case rollback.Result.ExitCode() == 0:
		r.Message += fmt.Sprintf("\nRelease %s is rolled back: %s runs the stable version", failed.Release, failed.Workload)
	default:
		r.Message += "\nThe rollback has failed too: " + rollback.Message
	}
	return r
}
