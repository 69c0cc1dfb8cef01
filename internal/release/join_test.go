package release_test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/plan"
	"github.com/org/batch-release-action/internal/record"
	"github.com/org/batch-release-action/internal/release"
	"github.com/org/batch-release-action/internal/testkit"
	"github.com/org/batch-release-action/internal/version"
	"github.com/org/batch-release-action/internal/workload"
)

// member builds a Deployment of a job's survey. It is named, in the context eu, and has one container that runs web:v1.
type member struct {
	name, context string
	how           string
	uid, server   string
	images        []string
	record        record.Record
}

func named(name string) member       { return member{name: name, context: "eu", how: "named"} }
func (m member) Selected() member    { m.how = "selected"; return m }
func (m member) Unnamed() member     { m.how = ""; return m }
func (m member) In(c string) member  { m.context = c; return m }
func (m member) Open(e entry) member { return m.with(e, record.Parked) }
func (m member) Done(e entry) member { return m.with(e, record.Completed) }

func (m member) UID(uid string) member        { m.uid = uid; return m }
func (m member) Behind(server string) member  { m.server = server; return m }
func (m member) Runs(images ...string) member { m.images = images; return m }

func (m member) with(e entry, phase record.Phase) member {
	if e.Phase = phase; phase.Ended() {
		m.record.Ended = append(m.record.Ended[:len(m.record.Ended):len(m.record.Ended)], e)
	} else {
		m.record.Release = &record.Release{Entry: e, Plan: &plan.Plan{Style: plan.Rolling, Batches: []plan.Batch{{Replicas: plan.Percent(100)}}}}
	}
	return m
}

type entry = record.Entry

// of is a release that has changed these Deployments in eu. Its id ends with the hour at which it started.
func of(id string, names ...string) entry {
	e := entry{ID: id, Target: record.Revision{Digest: id}, Started: time.Date(2026, 1, 1, int(id[len(id)-1]-'0'), 0, 0, 0, time.UTC)}
	if len(names) > 1 {
		e.Targets = []record.Cluster{{Context: "eu", Server: "eu:443", Namespace: "shop", Workloads: map[string]string{}}}
		for _, name := range names {
			e.Targets[0].Workloads["deployment/"+name] = "uid-" + name
		}
	}
	return e
}

func survey(t *testing.T, j job, builders []member) (members []release.Member) {
	for _, b := range builders {
		request, object := j.Request(t), testkit.Deployment().Obj()
		request.Workload, _ = workload.ParseRef("deployment/" + b.name)
		object.SetUID(types.UID(cmp.Or(b.uid, "uid-"+b.name)))
		var containers []any
		for i, image := range b.images {
			containers = append(containers, map[string]any{"name": []string{"web", "proxy"}[i], "image": image})
			require.NoError(t, unstructured.SetNestedSlice(object.Object, containers, "spec", "template", "spec", "containers"))
		}
		if b.record.Current() != nil {
			values := b.record.Values()
			object.SetAnnotations(map[string]string{record.Annotation: values["/metadata/annotations/batch-release~1record"].(string)})
			object.SetLabels(map[string]string{record.DigestLabel: values["/metadata/labels/batch-release~1digest"].(string)})
		}
		o, err := release.Observe(request, release.Session{}, object, live.State{})
		require.NoError(t, err)
		members = append(members, release.Member{
			Request: request, Context: b.context, Server: cmp.Or(b.server, b.context+":443"), Namespace: "shop", Named: b.how != "", Selected: b.how == "selected", Observation: &o,
		})
	}
	return members
}

func TestARecordNamesTheOtherTargets(t *testing.T) {
	a, both := named("a"), of("r1", "a", "b")
	for name, c := range map[string]struct {
		job     job
		members []member
		want    string
	}{
		"of the job's release":                 {r1.Rollback(), []member{a.Open(both)}, "[deployment/b 0]"},
		"under another name for their cluster": {r1.Status(), []member{a.In("paris").Open(both)}, "[deployment/b 0]"},
		"of the release to undo":               {r1.Rollback().Command(release.Undo).ID(""), []member{a.Done(both)}, "[deployment/b 0]"},
		"not of an earlier release":            {r1.ID("r2").Advance(1), []member{a.Done(both)}, "[]"},
		"not those that are named":             {r1.Rollback(), []member{a.Open(both), named("b")}, "[]"},
		"not of an unclaimed one's last":       {r1.Rollback().ID("current"), []member{named("b").Done(of("r0", "b", "c")), a.Open(both)}, "[]"},
	} {
		var got []string
		for _, u := range release.UnnamedTargets(survey(t, c.job, c.members)) {
			got = append(got, fmt.Sprint(u.Workload, " ", u.Beside))
		}
		assert.Equal(t, c.want, fmt.Sprint(got), name)
	}
}

func TestJoiningTargetsIntoOneRelease(t *testing.T) {
	a, b, c, both := named("a"), named("b"), named("c"), of("r1", "a", "b")
	undo := r1.Rollback().Command(release.Undo)
	for name, row := range map[string]struct {
		job     job
		members []member
		// want has each member's release, or - for one that is left out.
		want, fault string
	}{
		"a start":                          {job: r1.Advance(1), members: []member{a, b}, want: ","},
		"an unclaimed one takes the id":    {job: r1.ID("current").Advance(1), members: []member{a.Open(both), b}, want: "r1,r1"},
		"but is never started unnamed":     {job: r1.Advance(1), members: []member{a.Open(both), b.Unnamed()}, fault: "has not reached deployment/b"},
		"none can be added":                {job: r1.Advance(2), members: []member{a.Open(both), b.Open(both), c}, fault: "started without deployment/c"},
		"two releases cannot go on as one": {job: r1.Advance(2), members: []member{a.Open(of("r1")), b.Open(of("r1"))}, fault: "started without deployment/b"},
		"but can be rolled back":           {job: r1.Rollback().ID("current"), members: []member{a.Open(of("r1")), b.Open(of("r2"))}, want: "r1,r2"},
		"a selector leaves out a new one":  {job: r1.Advance(2), members: []member{a.Selected().Open(both), b.Selected().Open(both), c.Selected()}, want: "r1,r1,-"},
		"one that another release has":     {job: r1.Rollback(), members: []member{a.Open(both), b.Unnamed().Open(of("r2"))}, want: "r1,-"},
		"one cluster twice":                {job: r1.Advance(1), members: []member{a, a.In("us")}, fault: "eu and us lead to the same"},
		"an image for no container":        {job: r1.Image("api:v2").Advance(1), members: []member{a, b}, fault: "no container runs the repository api"},
		"any image for one workload":       {job: r1.Image("api:v2").Advance(1), members: []member{a}, want: "alone"},

		"an undo has one id":             {job: undo, members: []member{a.Done(both), b.Unnamed().Done(both)}, want: "r1-undo,r1-undo"},
		"an undo takes all or none":      {job: undo, members: []member{a.Done(both), b.Unnamed().Done(both).Done(of("r2"))}, fault: "no longer the last one of deployment/b"},
		"an undo of a named release":     {job: undo, members: []member{a.Done(both), b.Done(both), c.Done(of("r7"))}, fault: "did not have deployment/c"},
		"an undo by selector":            {job: undo.ID(""), members: []member{a.Selected().Done(both), b.Selected().Done(both), c.Selected().Done(of("r0"))}, want: "new,new,-"},
		"an undo where one rolled back":  {job: undo, members: []member{a.Done(both), b.Unnamed().with(both, record.RolledBack)}, want: "r1-undo,-"},
		"an undo of each one's own last": {job: undo.ID(""), members: []member{a.Done(of("r1")), b.Done(of("r2"))}, want: "new,new"},
	} {
		joined := release.Join(survey(t, row.job, row.members), len(row.members) > 1, "new")
		if err := errors.Join(joined.Errors...); row.fault != "" {
			assert.ErrorContains(t, err, row.fault, name)
			continue
		} else if !assert.NoError(t, err, name) {
			continue
		}
		var got []string
		for _, request := range joined.Requests {
			switch {
			case request == nil:
				got = append(got, "-")
			case request.Group == nil:
				got = append(got, "alone")
			default:
				got = append(got, request.Group.ID)
			}
		}
		assert.Equal(t, row.want, strings.Join(got, ","), name)
	}
}

func TestImagesGoToTheirContainers(t *testing.T) {
	containers := []version.Image{{Container: "web", Ref: "localhost:5000/shop:v1"}, {Container: "migrate", Ref: "localhost:5000/shop@sha256:0"}, {Container: "proxy", Ref: "nginx"}}
	for images, want := range map[string]string{
		"localhost:5000/shop:v2":                 "[{web localhost:5000/shop:v2} {migrate localhost:5000/shop:v2}] [true]",
		"localhost:5000/shop:v2, migrate=job:v3": "[{web localhost:5000/shop:v2} {migrate job:v3}] [true true]",
		"docker.io/library/nginx:2, shop:v2":     "[{proxy docker.io/library/nginx:2}] [true false]",
	} {
		parsed, err := version.ParseImages(images)
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprint(version.Assign(parsed, containers)), images)
	}
}

func TestEveryTargetLearnsThatOneHasCompleted(t *testing.T) {
	a, b, both := named("a"), named("b").Unnamed(), of("r1", "a", "b")
	for name, c := range map[string]struct {
		members []member
		want    bool
	}{
		"the named one has":   {[]member{a.Done(both), b.Open(both)}, true},
		"the unnamed one has": {[]member{a.Open(both), b.Done(both)}, true},
		"both have":           {[]member{a.Done(both), b.Done(both)}, false},
		"neither has":         {[]member{a.Open(both), b.Open(both)}, false},
	} {
		for _, request := range release.Join(survey(t, r1.Rollback(), c.members), true, "new").Requests {
			assert.Equal(t, c.want, request.Group.Completed != nil, name)
		}
	}
}

func TestClustersBehindOneAddressAreToldApart(t *testing.T) {
	alone, both := of("r1", "a", "b"), of("r1", "a", "b")
	both.Targets = append(both.Targets, record.Cluster{Context: "us", Server: "eu:443", Namespace: "shop", Workloads: map[string]string{"deployment/a": "us-a", "deployment/b": "us-b"}})
	a, b := named("a").Behind("eu:443"), named("b").Behind("eu:443")
	for name, c := range map[string]struct {
		members []member
		want    string
	}{
		"by their workloads":       {[]member{a.Open(both)}, "[eu deployment/b 0 us deployment/a -1 us deployment/b -1]"},
		"whatever they are named":  {[]member{a.UID("us-a").Open(both)}, "[eu deployment/a -1 eu deployment/b -1 us deployment/b 0]"},
		"all restored from a copy": {[]member{a.In("paris").UID("new").Open(alone)}, "[eu deployment/b 0]"},
		"one that was made again":  {[]member{a.In("paris").Open(alone), b.In("paris").UID("new")}, "[]"},
	} {
		var got []string
		for _, u := range release.UnnamedTargets(survey(t, r1.Rollback(), c.members)) {
			got = append(got, fmt.Sprint(u.Cluster.Context, " ", u.Workload, " ", u.Beside))
		}
		assert.Equal(t, c.want, fmt.Sprint(got), name)
	}
	joined := release.Join(survey(t, r1.Advance(1), []member{a.Open(alone), b.Open(alone), a.In("us").UID("us-a")}), true, "new")
	assert.ErrorContains(t, errors.Join(joined.Errors...), "started without deployment/a on us")
}

func TestAnImageReachesAContainerInEveryClusterOrInNone(t *testing.T) {
	a, b := named("a"), named("b")
	us, held := a.In("us").UID("us-a"), of("r1", "a", "b")
	held.Target, held.Targets = record.Revision{}, nil
	for name, c := range map[string]struct {
		members []member
		fault   bool
	}{
		"the same repository":         {members: []member{a, b, us}},
		"another workload's is other": {members: []member{a, b.Runs("cache:v1"), us}},
		"another registry":            {members: []member{a, b, us.Runs("us.example/web:v1")}, fault: true},
		"after init":                  {members: []member{a.Open(held), b.Open(held), us.Runs("us.example/web:v1").Open(held)}, fault: true},
		"a sidecar in one cluster":    {members: []member{a, us.Runs("web:v1", "proxy:v1")}},
		"and another registry":        {members: []member{a, us.Runs("us.example/web:v1", "proxy:v1")}, fault: true},
	} {
		err := errors.Join(release.Join(survey(t, r1.Advance(1), c.members), true, "new").Errors...)
		assert.Equal(t, c.fault, strings.Contains(fmt.Sprint(err), "gets none"), "%s: %v", name, err)
	}
}
