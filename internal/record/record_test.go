package record_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/override"
	"github.com/org/batch-release-action/internal/plan"
	"github.com/org/batch-release-action/internal/record"
	"github.com/org/batch-release-action/internal/testkit"
	"github.com/org/batch-release-action/internal/workload"
)

// Each sample is a Deployment and its ReplicaSets as a real cluster had them: release 4712, parked at batch 2, after release
// 4711 was rolled back. The first is blue-green, and the second rolling. Never edit one; a new format adds its own.
func TestARecordOfEveryFormatOpensWhole(t *testing.T) {
	for format := 1; format <= record.Format; format++ {
		t.Run(fmt.Sprint(format), func(t *testing.T) {
			text, err := os.ReadFile(fmt.Sprintf("testdata/record-%d.json", format))
			require.NoError(t, err)
			var objects []*unstructured.Unstructured
			require.NoError(t, json.Unmarshal(text, &objects))

			read, stale, err := record.Read("deployment/web", objects[0], nil)
			require.NoError(t, err)
			require.Nil(t, stale)
			stored := strings.Replace(objects[0].GetAnnotations()[record.Annotation], fmt.Sprint(`"format":`, format), fmt.Sprint(`"format":`, record.Format), 1)
			assert.JSONEq(t, stored, annotationOf(read), "nothing is lost in writing it again")
			assert.Equal(t, record.RolledBack, read.Find("4711").Phase)
			release := read.Open()
			assert.Equal(t, 2, release.Passed)

			ref, _ := workload.ParseRef("deployment/web")
			web := workload.Workload{Ref: ref, Object: objects[0], Plan: release.Plan, Stable: release.Stable, Target: release.Target, Saved: release.Saved}
			web.State.Objects = live.Objects{web.Queries()[0]: objects[1:]}
			driver := web.Open()
			assert.Equal(t, release.Template, driver.Status().Current.Digest, "a template's digest is still the same")
			assert.Equal(t, 10, driver.Status().NewDesired)
			back, err := driver.Step(workload.Goal{Aim: workload.Revert})
			require.NoError(t, err)
			assert.Contains(t, fmt.Sprint(driver.Status().Stable.Template), "ghcr.io/acme/web:1.3.0")
			assert.Contains(t, fmt.Sprint(driver.Status().New.Template), "ghcr.io/acme/web:1.4.1")
			assert.Equal(t, release.Template == release.Target.Digest, len(back.Set) > 0, "a rollback sets the template unless it is the stable one")
			assert.Equal(t, override.Values{
				"/spec/paused": nil, "/spec/minReadySeconds": nil, "/spec/progressDeadlineSeconds": int64(600),
				"/spec/strategy/rollingUpdate/maxSurge": "25%", "/spec/strategy/rollingUpdate/maxUnavailable": "25%",
			}, back.Override)
		})
	}
}

func annotationOf(r record.Record) string {
	return r.Values()[override.At("metadata", "annotations", record.Annotation)].(string)
}

func parked(id string, style plan.Style, passed int) record.Record {
	return record.Record{Release: &record.Release{
		Entry: record.Entry{ID: id, Phase: record.Parked, Batch: passed, Passed: passed},
		Plan:  &plan.Plan{Style: style, Batches: []plan.Batch{{Replicas: plan.Count(1)}, {Replicas: plan.Count(2)}, {Replicas: plan.Percent(100)}}},
	}}
}

func TestOnlyTheRecordThatMatchesTheLabelIsTrue(t *testing.T) {
	old, now := annotationOf(parked("r1", plan.Rolling, 1)), annotationOf(parked("r1", plan.Rolling, 2))
	undone := testkit.Deployment().Record(now).Annotation(record.Annotation, old)
	for name, c := range map[string]struct {
		workload testkit.Builder
		copied   string
		want     string
	}{
		"none":                   {testkit.Deployment(), "", "none"},
		"on the workload":        {testkit.Deployment().Record(now), old, "batch 2"},
		"undone, with a copy":    {undone, now, "batch 2"},
		"undone, without a copy": {undone, old, "lost"},
		"without its label":      {testkit.Deployment().Annotation(record.Annotation, now), now, "lost"},
		"of a later format":      {testkit.Deployment().Record(`{"format":99,"release":[]}`), "", "refused"},
		"without a plan":         {testkit.Deployment().Record(`{"format":1,"release":{}}`), "", "refused"},
		"past its last batch":    {testkit.Deployment().Record(annotationOf(parked("r1", plan.Rolling, 4))), "", "refused"},
		"of an unknown style":    {testkit.Deployment().Record(annotationOf(parked("r1", "shadow", 1))), "", "refused"},
	} {
		t.Run(name, func(t *testing.T) {
			history := []*unstructured.Unstructured{testkit.ReplicaSet("v2", 1).Annotation(record.Annotation, c.copied).Obj()}
			read, stale, err := record.Read("deployment/web", c.workload.Obj(), history)
			got := "none"
			switch {
			case err != nil:
				got = string(outcome.Of(err))
			case stale != nil:
				got = "lost"
			case read.Release != nil:
				got = fmt.Sprint("batch ", read.Release.Passed)
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestTheLastTwentyReleasesStay(t *testing.T) {
	var r record.Record
	for i := range 25 {
		r.Release = parked(fmt.Sprint("r", i), plan.Rolling, 3).Release
		r = r.Closed()
	}
	assert.Len(t, r.Ended, 20)
	assert.Nil(t, r.Find("r4"))
	assert.Equal(t, "r24", r.Current().ID)
}

// The sample is a CronJob as a real cluster had it: one of four targets of release 4712, parked at batch 1, after release 4711
// had completed. Never edit it.
func TestTheRecordOfAFollowerOpensWhole(t *testing.T) {
	text, err := os.ReadFile("testdata/record-2-follower.json")
	require.NoError(t, err)
	object := &unstructured.Unstructured{}
	require.NoError(t, object.UnmarshalJSON(text))
	read, _, err := record.Read("cronjob/sweep", object, nil)
	require.NoError(t, err)
	stored := strings.Replace(object.GetAnnotations()[record.Annotation], `"format":2`, fmt.Sprint(`"format":`, record.Format), 1)
	assert.JSONEq(t, strings.Replace(stored, `,"ledger":{}`, "", 1), annotationOf(read), "nothing is lost in writing it again")

	release := read.Open()
	assert.Equal(t, 4, release.CountTargets())
	assert.Equal(t, release.Target.Digest, workload.Template(release.Templates.New).Digest())
	assert.Equal(t, release.Stable.Digest, workload.TemplateOf(object).Digest())
	assert.Contains(t, fmt.Sprint(read.LastCompleted().Templates.Stable), "shop:v1", "what undo would go back to")

	release.Phase = record.Completed
	closed := read.Closed()
	assert.Zero(t, closed.Find("4711").CountTargets(), "only the last keeps its targets and template")
	assert.Equal(t, record.Templates{Stable: release.Templates.Stable}, closed.LastCompleted().Templates)

	for i, phase := range []record.Phase{record.RolledBack, record.Abandoned, record.Completed, record.Completed} {
		release.ID, release.Phase, closed.Release = fmt.Sprint("r", i), phase, release
		closed = closed.Closed()
	}
	var kept []int
	for i := range 4 {
		kept = append(kept, closed.Find(fmt.Sprint("r", i)).CountTargets())
	}
	assert.Equal(t, []int{0, 4, 0, 4}, kept, "and the last that was stopped, for a cluster that was away")
}

func TestOnlyACopyFromAnEarlierReleaseIsDropped(t *testing.T) {
	at := func(id string, minute int) record.Entry {
		return record.Entry{ID: id, Phase: record.Completed, Started: testkit.Now.Add(time.Duration(minute) * time.Minute)}
	}
	own := record.Record{Ended: []record.Entry{at("r1", 1), at("r2", 2)}}
	for name, c := range map[string]struct {
		current record.Entry
		dropped bool
	}{
		"an earlier one":         {at("r1", 1), true},
		"the current one":        {at("r2", 2), false},
		"one that is forgotten":  {at("r3", 3), false},
		"a later attempt of one": {at("r1", 3), false},
	} {
		set := &unstructured.Unstructured{}
		set.SetAnnotations(map[string]string{record.Annotation: annotationOf(record.Record{Ended: []record.Entry{c.current}})})
		own.DropOutdated(set)
		assert.Equal(t, c.dropped, len(set.GetAnnotations()) == 0, name)
	}
}
