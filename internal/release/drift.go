package release

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/override"
	"github.com/org/batch-release-action/internal/record"
	"github.com/org/batch-release-action/internal/traffic"
)

// drift lists the fields of the open release that others have changed. It leaves out the number of pods.
func drift(o Observation) []string {
	release, object := o.release, o.workload.Object
	if passedOver(release.Entry) {
		return nil
	}
	var lines []string
	for _, path := range release.Saved.Changed(object) {
		if path == o.status.HoldField && onStableTemplate(o) {
			continue // losing the hold has only taken the release back
		}
		var by string
		if manager, has := override.Managers(object, nil, path)[path]; has {
			by = ", set by " + manager
		}
		lines = append(lines, fmt.Sprintf("%s is %s%s, where we left %s", path, shown(path.In(object.Object)), by, shown(release.Saved.Fields[path].Written)))
	}
	if (release.Phase != record.Held || release.Target.Digest != "") && o.status.Current.Digest != release.Template && !newTemplatePutBack(o) {
		lines = append(lines, anotherTemplate(o))
	}
	lines = append(lines, o.status.Drift...)
	if o.route == nil {
		return lines
	}
	var pin map[string]string
	var route *traffic.Target
	if left := release.Traffic; left != nil && release.Passed > 0 {
		route = new(batchWith(o, release.Passed, release.PassedPods).traffic)
		route.Weight, route.Values.Weight = left.Weight, left.Weight
		if left.Pinned {
			pin = o.status.Stable.Selector()
		}
	}
	return append(lines, o.route.Drift(pin, route)...)
}

func shown(value any) string {
	if value == nil {
		return "unset"
	}
	text, _ := json.Marshal(value) // it was decoded from JSON
	return string(text)
}

func anotherTemplate(o Observation) string {
	return fmt.Sprintf("spec.template is another template than the release left (it has %s)", liveImages(o))
}

// excessPods says that there are more new pods than a batch allows, or is empty.
func excessPods(o Observation, b batch) string {
	if !o.status.Reconciled || o.status.NewDesired <= b.pods || b.pods >= o.status.Replicas {
		return ""
	}
	return fmt.Sprintf("there are %d new pods, more than the %d of batch %d (%s)", o.status.NewDesired, b.pods, b.number,
		cmp.Or(o.status.Scaling, "they were replaced or added between jobs"))
}

// allDrift adds the pods beyond the last batch that was approved. A release that is on its way to an end has no drift.
func allDrift(o Observation) []string {
	if open := o.record.Open(); open == nil || open.Phase == record.Finalizing || open.Phase == record.RollingBack || passedOver(open.Entry) {
		return nil
	}
	lines := drift(o)
	if n := o.release.Batch; n > 0 {
		if excess := excessPods(o, batchOf(o, n)); excess != "" {
			lines = append(lines, excess)
		}
	}
	return lines
}

// driftWarnings are for a job that the drift does not stop.
func (j job) driftWarnings() []string {
	if j.release.ID != j.session.id {
		return nil
	}
	lines := allDrift(j.Observation)
	for i, line := range lines {
		lines[i] = fmt.Sprintf("drift on %s: %s", j.ref(), line)
	}
	return append(lines, wentBack(j.Observation)...)
}

// endingOutage comes before a decision that keeps a job from its batch. Where every stable pod has been replaced between
// jobs, the pinned Service has no endpoints, and must not stay so.
func endingOutage(j job, then Decision) Decision {
	if len(j.status.Stable.Pods) > 0 || j.status.Total() == 0 || j.release.Phase == record.Finalizing && j.style().SwitchesTraffic && j.release.HandedOver {
		return then
	}
	d := j.routing().unpin()
	if !is[WriteObject](d) {
		return then
	}
	if left := j.release.Traffic; left != nil { // or the next job would take our own write for drift
		j.release.Traffic = &record.Traffic{Weight: left.Weight}
	}
	return saying(j.recorded(d), "record that the Service is being unpinned").
		warning(fmt.Sprintf("service/%s was pinned to a version that has no pods left; it now selects every version", j.release.Plan.Traffic.Service))
}

// errDrift never says to put back a selector or a route that would lead to no ready pod.
func (j job) errDrift(lines ...string) error {
	s, id := j.status, j.session.id
	remedy := "put that back and run this job again, or end the release with: "
	switch {
	case len(s.Stable.Pods) == 0 && len(s.New.Pods) > 0:
		lines = append(lines, "no pod of the stable version is left, as after scaling, evictions or a resume")
		remedy = "keep the new version with: " + j.request.command(Finalize, id) + ", or bring the stable one back with: "
	case j.route != nil && s.Stable.Ready == 0:
		remedy = "no pod of the stable version is ready, so leave the Service's selector as it is, and end the release with: "
	case j.route != nil && j.release.Passed > 0 && s.New.Ready == 0:
		remedy = "no pod of the new version is ready, so send no requests to it, and end the release with: "
	}
	return outcome.Refusef("%s has drifted from release %s: %s; %s%s", j.ref(), id, strings.Join(lines, "; "), remedy, j.request.command(Rollback, id))
}
