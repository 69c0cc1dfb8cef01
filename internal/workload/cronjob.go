package workload

import (
	"fmt"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/override"
	"github.com/org/batch-release-action/internal/record"
)

const (
	cronJobKind = "CronJob"

	suspendPath     override.Path = "/spec/suspend"
	jobTemplatePath override.Path = "/spec/jobTemplate/spec/template"
)

// cronJob has no pods or revisions of its own, so it can only follow. Its next Job takes whatever template it has then.
type cronJob struct{ Workload }

func openCronJob(w Workload) Driver { return cronJob{w} }

func (c cronJob) Status() Status {
	s := Status{
		Reconciled: true, Current: record.Revision{Digest: templateDigest(c.Object)}, OneVersionOnly: "it is a CronJob",
		Settings: []override.Path{suspendPath}, HoldField: suspendPath, Peak: func(int, int, bool) int { return 0 },
	}
	if s.Current.Digest == c.Stable.Digest {
		s.Stable.Template = c.Template()
	}
	s.New.Template = targetAmong(c.Workload)
	return s
}

func (c cronJob) Validate(Template) error { return nil }

func (c cronJob) Step(goal Goal) (Move, error) {
	switch goal.Aim {
	case Hold:
		return c.write(override.Values{suspendPath: true}, nil, "suspend %s until batch 1", c.Ref), nil
	case Revert, Restore:
		return c.write(c.Saved.Originals(c.Object), goal.Template, "restore the settings of %s", c.Ref), nil
	case RemoveHold: // users suspend too, and only the lost record could tell
		return c.write(nil, goal.Template, "set the template of %s", c.Ref), nil
	}
	return Move{}, nil
}

// runningJobs warns of the Jobs that a change of a CronJob's template does not reach. It is empty for other kinds.
func runningJobs(w Workload) string {
	if w.Ref.Kind.Name != cronJobKind {
		return ""
	}
	active := live.As[batchv1.CronJob](w.Object).Status.Active
	if len(active) == 0 {
		return ""
	}
	return fmt.Sprintf("%s has Jobs that run on with its earlier template, such as job/%s; wait for them, or delete them", w.Ref, active[0].Name)
}
