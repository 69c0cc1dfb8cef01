package release

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/override"
	"github.com/org/batch-release-action/internal/record"
	"github.com/org/batch-release-action/internal/workload"
)

// Admission is what a job has learnt of the cluster's admission webhooks, policies and quotas.
type Admission struct {
	// Tried means that the start's trials have been sent, and findings has what came of them.
	Tried    bool
	findings []finding
	// altered names the settings that admission has changed in real writes, and holds counts those writes.
	altered []string
	holds   int
}

// Answer is what the API server made of a trial.
type Answer struct {
	Trial Trial
	// Object is the object as it would be stored. It is nil for a deletion, and for a trial that did not get through.
	Object *unstructured.Unstructured
	// Denial is the API server's reason to deny the write, and Unsupported its reason to deny a dry run of it.
	Denial, Unsupported string
}

// finding is what a decision needs of an answer. It holds no object, because a job may wait with it for 99 other targets.
type finding struct {
	says, object, ifDenied string
	denial, unsupported    string
	// altered names the kept fields that admission has changed, and alteredHistory is the part of them that is revisionHistoryLimit.
	altered, alteredHistory []string
	// claim marks the trial of a claim. altersTemplate means that admission has changed the template that a claim leaves alone, or the stable one.
	claim, altersTemplate bool
}

func (f finding) altersStable() bool { return f.altersTemplate && !f.claim }

// Answered takes in the answers to the start's trials.
func (a *Admission) Answered(answers []Answer) {
	a.Tried, a.findings = true, nil
	for _, answer := range answers {
		trial, object := answer.Trial, answer.Object
		a.findings = append(a.findings, finding{
			says: trial.Says, object: trial.Resource.Resource + "/" + trial.Name, ifDenied: trial.IfDenied, denial: answer.Denial, unsupported: answer.Unsupported,
			altered: Altered(trial.Kept, object), alteredHistory: Altered(override.Values{workload.HistoryLimit: trial.Kept[workload.HistoryLimit]}, object),
			claim: trial.claim, altersTemplate: trial.template != "" && object != nil && workload.TemplateOf(object).Digest() != trial.template,
		})
	}
}

// withTrials adds the start's trials to the dry run of its template, or makes them a dry run of their own. next is as for trials.
func withTrials(j job, d Decision, next workload.Template) Decision {
	if is[Fail](d) || j.session.Admission.Tried || !j.request.Starts() {
		return d
	}
	dryRun, _ := d.Action.(DryRun)
	if dryRun.Trials = trials(j, next); len(dryRun.Trials) > 0 {
		d.Action = dryRun
	}
	return d
}

// tryWithoutVersion is for init, and for a preview that has no version.
func tryWithoutVersion(j job) Decision {
	return first(func() Decision { return withTrials(j, done(), nil) }, func() Decision { return checkClaim(j) },
		func() Decision { return checkAdmission(j) })
}

// RemedyExempt is for a dry run that admission denies or changes.
const RemedyExempt = "exempt the object, or these credentials, from that policy, webhook or quota, then start again"

func errDenied(j job, f finding) error {
	return outcome.Refusef("a release of %s has to %s, and a dry run of that is denied: %s; %s", j.ref(), f.says, f.denial, RemedyExempt)
}

// checkClaim refuses a target whose claim admission would deny or change, even one that is passed over. A workload is not held
// yet when it is claimed, so a change of its template would replace all of its pods.
func checkClaim(j job) Decision {
	for _, f := range j.session.Admission.findings {
		switch {
		case f.claim && f.denial != "":
			return fail(errDenied(j, f))
		case f.claim && f.altersTemplate:
			return fail(outcome.Refusef("admission changes the pod template of %s in any write, even one of the record alone; let it take that change first, "+
				"as by applying it again, or exempt it from that policy or webhook", j.ref()))
		}
	}
	return done()
}

// worksWithoutHistory reports whether only a rollback needs the raised revisionHistoryLimit: a plan of one batch never parks.
// Blue-green and a DaemonSet move in steps even then, and each step writes the limit again.
func worksWithoutHistory(j job) bool {
	return len(j.release.Plan.Batches) == 1 && !j.style().SwitchesTraffic && !workload.DeletesReadyPods(j.driver)
}

// checkAdmission refuses a release if admission would deny or change a write that it needs, and warns of the others.
// The first such write is named: later trials repeat its fields.
func checkAdmission(j job) Decision {
	d := done()
	for _, f := range j.session.Admission.findings {
		altered := f.altered
		if len(f.alteredHistory) > 0 && worksWithoutHistory(j) {
			altered = without(altered, f.alteredHistory)
			d = d.warning(fmt.Sprintf("admission changes %s of %s, so the stable revision may be deleted before a rollback needs it; "+
				"exempt the object from that policy or webhook", f.alteredHistory[0], j.ref()))
		}
		switch {
		case f.ifDenied != "" && f.denial != "":
			d = d.warning(fmt.Sprintf("a dry run to %s is denied: %s; %s", f.says, f.denial, f.ifDenied))
		case f.ifDenied != "" && len(altered) > 0:
			d = d.warning(fmt.Sprintf("in a dry run to %s, admission changes %s; %s", f.says, strings.Join(altered, ", "), f.ifDenied))
		case f.denial != "":
			return fail(errDenied(j, f))
		case len(altered) > 0:
			return fail(outcome.Refusef("a release of %s has to %s, and in a dry run of that admission changes %s; %s", j.ref(), f.says, strings.Join(altered, ", "), RemedyExempt))
		case f.unsupported != "":
			d = d.warning(fmt.Sprintf("a write to %s could not be tried beforehand, so a denial would show only during the release: %s", f.object, f.unsupported))
		case f.altersStable():
			d = d.warning(warnStableAltered(j))
		}
	}
	return d
}

func warnStableAltered(j job) string {
	const lead = "admission changes the stable template of %s when it is written again, so "
	if j.release.Follows != "" {
		return fmt.Sprintf(lead+"a rollback could not restore it as it is now; before the next release, apply the workload again, so that it takes that change", j.ref())
	}
	return fmt.Sprintf(lead+"the release parks on the new template, and a rollback could not restore the stable one as it runs now; "+
		"before the next release, let the pods take that change with restart", j.ref())
}

// Altered names the fields that an object does not have as they were sent. What admission has added does not count.
func Altered(sent override.Values, object *unstructured.Unstructured) (fields []string) {
	if object == nil {
		return nil
	}
	for _, path := range slices.Sorted(maps.Keys(sent)) {
		value, got := sent[path], path.In(object.Object)
		switch inner, isMap := value.(map[string]any); {
		case contains(got, value):
		case isMap:
			parts := override.Values{}
			for key, part := range inner {
				parts[path+override.At(key)] = part
			}
			fields = append(fields, Altered(parts, object)...)
		case got == nil:
			fields = append(fields, path.String()+" (removed)")
		case slices.Contains(path.Keys(), "annotations") || len(shown(got)) > 40: // it may be long, or hold a secret
			fields = append(fields, path.String())
		default:
			fields = append(fields, fmt.Sprintf("%s from %s to %s", path, shown(value), shown(got)))
		}
	}
	return fields
}

// contains allows for defaults, which fill what was not sent, and for the zeros that the API server leaves out.
func contains(got, sent any) bool {
	switch sent := sent.(type) {
	case nil:
		return true
	case map[string]any:
		fields, _ := got.(map[string]any)
		for key, value := range sent {
			if !contains(fields[key], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := got.([]any)
		return !slices.ContainsFunc(sent, func(value any) bool {
			return !slices.ContainsFunc(items, func(item any) bool { return contains(item, value) })
		})
	}
	return shown(got) == shown(sent) || got == nil && slices.Contains([]string{"0", "false", `""`}, shown(sent))
}

// Stored takes in the workload as the API server has stored it after a decision's write.
func (a *Admission) Stored(d Decision, object *unstructured.Unstructured) {
	write, writes := d.Action.(WriteWorkload)
	switch {
	case !writes:
	case a.altered != nil:
		a.holds++
	case d.Advancing && d.Record.Release.Phase == record.Progressing:
		a.altered = Altered(write.Override, object)
	}
}

// stopAltered ends a job whose settings admission has changed. Nothing bounds the controller then, so the workload is held
// at once. Where admission undoes that too, only the stable template stops it.
func stopAltered(j job) Decision {
	admission, hold := j.session.Admission, workload.Goal{Aim: workload.Hold}
	if admission.altered == nil {
		return done()
	}
	open, stable := j.record.Open(), j.status.Stable.Template
	if write, loose := j.step(hold).Action.(WriteWorkload); loose && open != nil && open.ID == j.session.id && open.Phase != record.RollingBack {
		j.release.Phase, write.DespiteStatus = record.Parked, true
		switch {
		case admission.holds == 0:
			return j.withRecord(write)
		case admission.holds == 1 && stable != nil:
			return j.withRecord(WriteWorkload{Set: override.Values{j.ref().Kind.TemplatePath(): map[string]any(stable)}, Says: "restore the stable template of " + j.ref().String()})
		}
	}
	return fail(outcome.Refusef("admission has changed %s in a write to %s, so the batch has no bound and was stopped; "+
		"exempt the object from that policy or webhook, then roll back with: %s", strings.Join(admission.altered, ", "), j.ref(), j.request.command(Rollback, j.session.id)))
}
