package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/release"
	"github.com/org/batch-release-action/internal/workload"
)

// dryRun sends a template and the trials side by side, and puts the answers in the session.
func (r *runner) dryRun(ctx context.Context, action release.DryRun) error {
	if err := r.shared.dryRuns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.shared.dryRuns.Release(1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make([]release.Answer, len(action.Trials))
	var group errgroup.Group
	for i, trial := range action.Trials {
		group.Go(func() error {
			defer utilruntime.HandleCrash()
			err := r.retries.Do(ctx, func() (err error) {
				answers[i], err = r.try(ctx, trial)
				return err
			})
			if err != nil && answers[i].Denial == "" {
				return fmt.Errorf("cannot try beforehand to %s: %w", trial.Says, err)
			}
			return nil
		})
	}
	if action.Template != nil {
		claim := release.ConfigClaim(*r.observation, r.session)
		tried := inBackground(func() error { return tryConfig(ctx, r, claim) })
		if err := cmp.Or(r.tryTemplate(ctx, action.Template), tried()); err != nil {
			return err
		}
	}
	if err := group.Wait(); err != nil || len(answers) == 0 {
		return err
	}
	r.session.Admission.Answered(answers)
	return nil
}

// The API server tells these apart from a denial by admission in words alone.
var (
	noDryRuns    = regexp.MustCompile(`(?i)(not|n't) support.{0,20}dry.?run|dry.?runs? .{0,30}(not |un)(support|allow)`)
	unauthorized = regexp.MustCompile(`forbidden: User .* cannot \w+ resource`)
	// A 403 without these words comes from something in front of the API server.
	byAdmission = regexp.MustCompile(`denied (the )?request|is forbidden: `)
)

// try sends a trial once. A denial comes with its error, because some pass, as while a quota is still being counted.
func (r *runner) try(ctx context.Context, trial release.Trial) (answer release.Answer, err error) {
	answer.Trial = trial
	switch client, all := r.client(trial.Resource), []string{metav1.DryRunAll}; trial.Verb {
	case change.Delete:
		err = client.Delete(ctx, trial.Name, metav1.DeleteOptions{DryRun: all})
	case change.Create:
		answer.Object, err = client.Create(ctx, &unstructured.Unstructured{Object: trial.Body}, metav1.CreateOptions{FieldManager: change.Manager, DryRun: all})
	case change.Patch:
		body, _ := json.Marshal(trial.Body) // every value has a JSON type
		answer.Object, err = client.Patch(ctx, trial.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: change.Manager, DryRun: all})
	}
	if answer.Object != nil {
		answer.Object.SetManagedFields(nil) // most of its size
	}
	switch {
	case err == nil, apierrors.IsNotFound(err), apierrors.IsAlreadyExists(err): // the next observation shows such a change
	case unauthorized.MatchString(err.Error()): // the access review names all that is missing
	case !denies(err):
		return answer, err
	case noDryRuns.MatchString(err.Error()):
		answer.Unsupported = err.Error()
	default:
		if answer.Denial = withoutValues(err); trial.IfDenied == "" { // a warning is not worth another try
			return answer, err
		}
	}
	return answer, nil
}

func denies(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsForbidden(err) && byAdmission.MatchString(err.Error()) && !unauthorized.MatchString(err.Error())
}

// startLaterTrial sends release.LaterTrial, once. The job reads on meanwhile, and does without an answer that fails or is late.
func (r *runner) startLaterTrial(ctx context.Context, o release.Observation) {
	if r.laterTrial != nil {
		return
	}
	trial, needed := release.LaterTrial(r.request, o)
	r.laterTrial = inBackground(func() []string {
		if !needed {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, reviewLimit)
		defer cancel()
		answer, _ := r.try(ctx, trial) // a write that is denied moves no pod
		return release.Altered(trial.Kept, answer.Object)
	})
}

// checkLaterTrial keeps back a write that would let the controller run past the batch.
func (r *runner) checkLaterTrial(d release.Decision) error {
	if !d.Advancing {
		return nil
	}
	if altered := r.laterTrial(); len(altered) > 0 {
		return fmt.Errorf("cannot go on with %s: a dry run changes %s, so %w", r.request.Workload, strings.Join(altered, ", "), errUndone)
	}
	return nil
}

// tryTemplate has the API server validate and default a template.
func (r *runner) tryTemplate(ctx context.Context, asked workload.Template) error {
	ref := r.request.Workload
	body, _ := json.Marshal([]map[string]any{{"op": "replace", "path": ref.Kind.TemplatePath(), "value": asked}}) // it was decoded from JSON
	var answer *unstructured.Unstructured
	err := r.retries.Do(ctx, func() (err error) {
		answer, err = r.client(ref.Kind.Resource).Patch(ctx, ref.Name, types.JSONPatchType, body,
			metav1.PatchOptions{FieldManager: change.Manager, DryRun: []string{metav1.DryRunAll}})
		return err
	})
	switch {
	case apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
		input := "image"
		if r.request.Version.Template != nil {
			input = "manifest"
		}
		return outcome.Faults{{Path: input, Problem: "the API server rejects the new pod template: " + withoutValues(err), Remedy: "correct it"}}
	case denies(err):
		return outcome.Refusef("a dry run of the new pod template of %s is denied: %s; correct the template, or exempt the object from that", ref, withoutValues(err))
	case err != nil:
		return fmt.Errorf("cannot try the new template on %s: %w", ref, err)
	}
	r.session.DryRun = release.DryRunResult{Asked: asked.Digest(), Template: workload.TemplateOf(answer)}
	r.warnDropped(ref.String(), droppedFrom(asked, r.session.DryRun.Template))
	return nil
}

// withoutValues cuts the object out of the API server's complaint about a patch: a template's variables can be secrets.
func withoutValues(err error) string {
	text := err.Error()
	if from, to := strings.Index(text, `"{`), strings.LastIndex(text, `}"`); from >= 0 && to > from {
		return text[:from] + "(the object)" + text[to+2:]
	}
	return text
}
