package release

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/override"
	"github.com/org/batch-release-action/internal/record"
	"github.com/org/batch-release-action/internal/workload"
)

// Trial is a write that a release will make, to be sent as a dry run. It has no precondition.
type Trial struct {
	change.Change
	// Kept are the fields that admission must leave as they were sent.
	Kept override.Values
	// IfDenied is set where a release can succeed without the write, and says what would not work.
	IfDenied string
	// template is the digest that the workload's template must have afterwards. It is set for a claim, and where the write puts the stable one back.
	template string
	claim    bool
}

// trials are one of each kind of write that a release and its rollback will make. next is the new template, or nil where
// it is not known yet.
func trials(j job, next workload.Template) []Trial {
	if next == nil {
		next = marked(j.workload.Template(), "new")
	}
	r := newSimulation(j, next)
	last := len(j.release.Plan.Batches)
	if j.request.Command == Init {
		r.follow(workload.Goal{Aim: workload.Hold})
	}
	if last > 1 {
		r.follow(workload.Goal{Aim: workload.Advance, Pods: batchOf(j.Observation, 1).pods})
		r.hold(workload.SettingsAtRest(j.driver, batchOf(j.Observation, last-1).pods))
		r.follow(workload.Goal{Aim: workload.Park})
	}
	if j.style().SwitchesTraffic {
		r.follow(workload.Goal{Aim: workload.Advance, Pods: j.status.Replicas})
	}
	r.follow(workload.Goal{Aim: workload.Finish})
	r.follow(workload.Goal{Aim: workload.Revert})
	r.stopRollout()
	for _, c := range workload.PodWrites(j.workload, j.status) {
		trial := Trial{Change: c}
		if c.Verb == change.Delete && !workload.DeletesReadyPods(j.driver) {
			trial.IfDenied = "if it is denied for a pod that is not ready too, a release or rollback stops at such a pod until someone deletes it"
		}
		r.add(trial)
	}
	for _, c := range trafficWrites(j.Observation) {
		r.add(Trial{Change: c})
	}
	if j.request.Group != nil && j.record.Open() == nil {
		claim := workloadTrial(j.Observation, j.withRecord(WriteWorkload{}).Record.Values(), nil, "claim "+j.ref().String())
		claim.claim, claim.template = true, j.status.Current.Digest
		r.trials = append(r.trials, claim)
	}
	return r.trials
}

// LaterTrial is the trial of a job that takes a release on to a batch that is not the last: would admission still keep
// the settings that bound it? It needs the workload alone, so it can be sent while the job reads the rest.
func LaterTrial(request Request, o Observation) (trial Trial, needed bool) {
	open := o.record.Open()
	if request.Command != Advance && request.Command != Undo || open == nil || !slices.Contains([]record.Phase{record.Progressing, record.Parked, record.Failed}, open.Phase) {
		return trial, false
	}
	n := open.Passed + 1
	if n >= len(open.Plan.Batches) || request.Batch != n && request.Batch != AllBatches {
		return trial, false
	}
	r := newSimulation(job{request: request, Observation: o}, marked(o.workload.Template(), "new"))
	for path, field := range open.Saved.Fields { // a driver may name no write before it has seen its pods
		r.settings[path] = field.Written
	}
	pods := open.Plan.Batches[n-1].Replicas.Pods(o.status.Replicas)
	r.follow(workload.Goal{Aim: workload.Advance, Pods: pods})
	maps.Copy(r.settings, workload.SettingsAtRest(o.driver, pods))
	return workloadTrial(o, r.settings, nil, "go on with the release"), len(r.settings) > 0
}

// simulation asks a driver for its writes, and makes them on a copy of the workload. No controller acts on that copy, so
// each goal is followed up to its first wait.
type simulation struct {
	// now has the copy, and live the workload as the cluster has it.
	now  job
	live Observation
	// settings and fields are what has been overridden and set so far. A dry run starts from the live workload, so each has all of them.
	settings, fields override.Values
	tried            map[string]bool
	trials           []Trial
}

func newSimulation(j job, next workload.Template) *simulation {
	r := &simulation{now: j, live: j.Observation, settings: override.Values{}, fields: override.Values{}, tried: map[string]bool{}}
	release := j.release
	release.Target, r.now.workload.Requested = record.Revision{Digest: next.Digest()}, next
	// A driver waits for a controller that is behind, and would name no write.
	r.now.workload.Object = withValues(j.workload.Object, override.Values{"/status/observedGeneration": j.workload.Object.GetGeneration()})
	r.now.Observation = r.now.with(release)
	r.tried[string(j.ref().Kind.TemplatePath())+shown(next)] = true // the job's own dry run, or the user's tool, tries that
	return r
}

// mostWrites bounds a goal that a copy without controllers never reaches.
const mostWrites = 4

func (r *simulation) follow(goal workload.Goal) {
	for range mostWrites {
		switch write := r.now.step(goal).Action.(type) {
		case WriteWorkload:
			r.write(write)
		case WriteObject:
			r.add(Trial{Change: write.Change})
			return
		default:
			return
		}
	}
}

// hold is the write that parks a batch, with the settings that the batch has reached.
func (r *simulation) hold(reached override.Values) {
	write, holds := r.now.step(workload.Goal{Aim: workload.Hold}).Action.(WriteWorkload)
	if !holds {
		write.Says = "bring " + r.live.ref().String() + " to a batch"
	}
	maps.Copy(reached, write.Override)
	write.Override = reached
	r.write(write)
}

// stopRollout tries the first write of the last batch's rollback, unless the release itself needs those settings.
func (r *simulation) stopRollout() {
	settings := workload.SettingsToStop(r.live.driver)
	for path, value := range settings {
		if !r.tried[string(path)+shown(value)] {
			trial := workloadTrial(r.live, settings, nil, "stop the rollout of "+r.live.ref().String())
			trial.IfDenied = "rollback could not stop the last batch, and only abandon would lead back from there"
			r.trials = append(r.trials, trial)
			return
		}
	}
}

// write adds a trial if the write has a value that neither the live workload nor an earlier trial has.
func (r *simulation) write(write WriteWorkload) {
	written, values := r.now.withRecord(write).Record, override.Values{}
	maps.Copy(values, write.Override)
	maps.Copy(values, write.Set)
	r.now.workload.Object = withValues(r.now.workload.Object, values)
	r.now.Observation = r.now.with(*written.Release)

	var stable string
	templatePath := r.live.ref().Kind.TemplatePath()
	if template, set := values[templatePath].(map[string]any); set && workload.Template(template).Digest() == r.live.release.Stable.Digest {
		changed := marked(template, "stable")
		values[templatePath], stable = map[string]any(changed), changed.Digest()
	}
	untried := false
	for path, value := range values {
		delete(r.fields, path)
		delete(r.settings, path)
		if _, set := write.Set[path]; set {
			r.fields[path] = value
		} else {
			r.settings[path] = value
		}
		key := string(path) + shown(value)
		untried = untried || !r.tried[key] && !(override.Values{path: value}).AppliedTo(r.live.workload.Object)
		r.tried[key] = true
	}
	if untried {
		kept := written.Values()
		maps.Copy(kept, r.settings)
		trial := workloadTrial(r.live, kept, r.fields, write.Says)
		trial.template = stable
		r.trials = append(r.trials, trial)
	}
}

// workloadTrial sends every kept field, also one that the workload has already, so that another writer cannot change the answer.
func workloadTrial(o Observation, kept, fields override.Values, says string) Trial {
	values, absent := workload.StrategyType(o.workload), override.Values{}
	maps.Copy(values, kept)
	kept = maps.Clone(values)
	for path, value := range kept {
		if value != nil {
			absent[path] = nil
		}
	}
	for path, value := range fields {
		values[path] = value
		under := func(inner override.Path, _ any) bool { return strings.HasPrefix(string(inner), string(path)+"/") }
		maps.DeleteFunc(values, under)
		maps.DeleteFunc(kept, under)
	}
	body := values.Patch(withValues(o.workload.Object, absent))
	return Trial{Change: change.Change{Verb: change.Patch, Resource: o.ref().Kind.Resource, Name: o.ref().Name, Body: body, Says: says}, Kept: kept}
}

// add is for a write to another object than the workload.
func (r *simulation) add(trial Trial) {
	trial.ResourceVersion, trial.UID, trial.Kept = "", "", keptOf(trial.Change)
	if key := trial.Says + trial.Name; !r.tried[key] {
		r.tried[key] = true
		r.trials = append(r.trials, trial)
	}
}

// keptOf is what the release reads back from an object that it writes: its annotations, our labels and its spec. Of a
// second workload's spec, only what selects and counts its pods matters.
func keptOf(c change.Change) override.Values {
	kept, object := override.Values{}, unstructured.Unstructured{Object: c.Body}
	paths := []override.Path{"/spec", "/metadata/annotations"}
	if workload.TemplateOf(&object) != nil {
		paths = []override.Path{"/spec/replicas", "/spec/selector", "/metadata/annotations"}
	}
	if c.Verb == change.Patch {
		paths = append(paths, "/metadata/ownerReferences")
	}
	for label, value := range object.GetLabels() {
		if value == change.Manager || strings.HasPrefix(label, change.Manager+"/") {
			paths = append(paths, override.At("metadata", "labels", label))
		}
	}
	for _, path := range paths {
		kept[path] = path.In(c.Body)
	}
	return kept
}

// trafficWrites pin the Service, create the preview Service, and route the last batch that has a match and the last that has none.
// The stable revision stands in for the new one, which has no name yet.
func trafficWrites(o Observation) (writes []change.Change) {
	if o.route == nil {
		return nil
	}
	batches, stable := o.release.Plan.Batches, o.status.Stable
	var steps []change.Step
	if o.style().SwitchesTraffic || len(batches) > 1 && batchOf(o, 1).pinned {
		steps = append(steps, o.route.Pin(stable.Selector()))
	}
	if len(batches) > 1 {
		steps = append(steps, o.route.Preview(stable.Selector()))
	}
	routed := map[bool]bool{}
	for n := len(batches) - 1; n > 0; n-- {
		if target := batchOf(o, n).traffic; !routed[len(target.Match) > 0] {
			routed[len(target.Match) > 0], target.Values.NewRevision = true, stable.Revision
			steps = append(steps, o.route.Route(target))
		}
	}
	for _, step := range steps {
		if step.Change != nil {
			writes = append(writes, *step.Change)
		}
	}
	return writes
}

// marked differs from a template by one annotation. Many policies look only at a template that changes.
func marked(template workload.Template, value string) workload.Template {
	object := unstructured.Unstructured{Object: template}
	return withValues(&object, override.Values{override.At("metadata", "annotations", change.Manager+"/trial"): value}).Object
}

// withValues is a changed copy, which shares all that is not on the way to a value.
func withValues(object *unstructured.Unstructured, values override.Values) *unstructured.Unstructured {
	fields := object.Object
	for path, value := range values {
		fields = withValue(fields, path.Keys(), value)
	}
	return &unstructured.Unstructured{Object: fields}
}

func withValue(fields map[string]any, keys []string, value any) map[string]any {
	key, rest := keys[0], keys[1:]
	if len(rest) > 0 {
		inner, has := fields[key].(map[string]any)
		if !has && value == nil {
			return fields
		}
		value = withValue(inner, rest, value)
	}
	changed := make(map[string]any, len(fields)+1)
	maps.Copy(changed, fields)
	if value == nil {
		delete(changed, key)
	} else {
		changed[key] = value
	}
	return changed
}
