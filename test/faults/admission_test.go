package faults

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"

	"github.com/org/batch-release-action/test/harness"
)

// policy judges our writes to one resource that have a text, such as `"paused":true`. It merges force into them, or else denies them.
type policy struct {
	resource, text, force string
	// code and denial have defaults. realOnly lets dry runs through.
	code     int32
	denial   string
	realOnly bool
}

func (p policy) judge(request *admissionv1.AdmissionRequest) verdict {
	if request.Resource.Resource != p.resource || !strings.Contains(string(request.Object.Raw), p.text) || p.realOnly && *request.DryRun {
		return verdict{}
	}
	if p.force == "" {
		return verdict{denial: "not here" + p.denial, code: p.code}
	}
	forced, err := jsonpatch.MergePatch(request.Object.Raw, []byte(p.force))
	if err != nil {
		return verdict{denial: err.Error()}
	}
	return verdict{object: forced}
}

// enforce gives the function that sets the one policy for our writes in the stage's namespace.
func (s *stage) enforce() func(policy) {
	var present atomic.Pointer[policy]
	present.Store(&policy{})
	s.admitAll(func(request *admissionv1.AdmissionRequest) verdict { return present.Load().judge(request) })
	return func(p policy) { present.Store(&p) }
}

const (
	forcedMinReady = `{"spec": {"minReadySeconds": 1}}`
	forcedBudget   = `{"spec": {"strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}}`
	forcedHistory  = `{"spec": {"revisionHistoryLimit": 3}}`
	noPartition    = `{"spec": {"updateStrategy": {"rollingUpdate": {"partition": 0}}}}`
	noOnDelete     = `{"spec": {"updateStrategy": {"type": "RollingUpdate"}}}`
)

func TestTheStartRefusesWhatAdmissionWouldChangeOrDeny(t *testing.T) {
	policies := map[string]map[string]policy{
		"rolling": {
			"spec.minReadySeconds":    {resource: "deployments", force: forcedMinReady},
			"rollingUpdate.max":       {resource: "deployments", force: forcedBudget},
			"revisionHistoryLimit":    {resource: "deployments", force: forcedHistory},
			"batch-release/record":    {resource: "deployments", force: `{"metadata": {"annotations": {"batch-release/record": null}}}`},
			"batch-release/digest":    {resource: "deployments", force: `{"metadata": {"labels": {"batch-release/digest": null}}}`},
			"pause deployment/web":    {resource: "deployments", text: `"paused":true`},
			"not here, and never was": {resource: "deployments", text: `"image":"web:v1"`, denial: ", and never was"},
		},
		"blue-green": {
			"keep service/web on":        {resource: "services", text: `"name":"web",`},
			"create service/web-preview": {resource: "services", text: `"name":"web-preview"`},
			"pod-template-hash":          {resource: "services", force: `{"spec": {"selector": {"pod-template-hash": null}}}`},
		},
		"canary": {
			"create deployment/web-canary": {resource: "deployments", text: `"name":"web-canary"`},
			"spec.replicas from 1 to 4":    {resource: "deployments", force: `{"spec": {"replicas": 4}}`},
			"spec.strategy.type":           {resource: "deployments", force: `{"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}`},
		},
		"StatefulSet":       {"partition": {resource: "statefulsets", force: noPartition}},
		"DaemonSet":         {"OnDelete": {resource: "daemonsets", force: noOnDelete}, "delete pod/web-": {resource: "pods", code: http.StatusForbidden}},
		"surging DaemonSet": {"detach pod/web-": {resource: "pods", text: "ControllerRevision"}},
	}
	eachSubject(t, func(t *testing.T, subject subject) {
		s := subject.stage(t, harness.Roles("traffic-service"))
		job := s.release
		if subject.style == "blue-green" {
			s.Env.Add(harness.Service("web"))
			s.Baseline()
			job = job.Plan("{style: blue-green, traffic: {service: web}, batches: [1, 100%]}")
		}
		enforce, starts := s.enforce(), []harness.Job{job.Init(), job.Preview()}
		for says, p := range policies[subject.name] {
			enforce(p)
			job.Advance(1).Want(harness.Refused).Says(says).WroteNothing()
			if p.code == 0 && !testing.Short() {
				starts[len(says)%2].Want(harness.Refused).WroteNothing()
			}
		}
		s.Within(s.upTo(0))
		s.NoTrace()
	})
}

func TestAQuotaOnObjectsRefusesTheStart(t *testing.T) {
	s := canary.stage(t)
	s.Env.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: few}, spec: {hard: {count/deployments.apps: 1}}}")
	s.Env.Eventually("the quota to be counted", func() bool {
		return strings.Contains(fmt.Sprint(s.Env.Get("v1", "ResourceQuota", "few").Object["status"]), "used:map[count")
	})
	s.release.Advance(1).Want(harness.Refused).Says("deployment/web-canary", "exceeded quota").WroteNothing()
}

func TestHarmlessAdmissionStopsNoRelease(t *testing.T) {
	const additions = `{"metadata": {"annotations": {"seen": "yes"}}, "spec": {"template": {"metadata": {"annotations": {"mesh": "on"}}}}}`
	t.Parallel()
	for resource, subject := range map[string]subject{"deployments": rolling, "statefulsets": subjects[3]} {
		t.Run(subject.name, func(t *testing.T) {
			s := subject.stage(t)
			s.enforce()(policy{resource: resource, force: additions})
			s.release.Advance(1).Want(harness.OK).Logs("admission changes the stable template")
			s.release.Advance(2).Want(harness.OK)
			s.parked(2)
			s.release.Advance(3).Want(harness.OK)
			s.Runs(s.image)
		})
	}
}

func TestADeniedWriteThatAGoodReleaseDoesNotNeedCostsAWarning(t *testing.T) {
	t.Parallel()
	for warning, c := range map[string]struct {
		subject subject
		policy  policy
	}{
		"until someone deletes it": {subjects[3], policy{resource: "pods"}},
		"only abandon":             {rolling, policy{resource: "deployments", text: `"minReadySeconds":2147`}},
		"revisionHistoryLimit":     {rolling, policy{resource: "deployments", force: forcedHistory}},
	} {
		t.Run(warning, func(t *testing.T) {
			s := c.subject.stage(t)
			s.enforce()(c.policy)
			s.release.Plan("{batches: [100%]}").Advance(1).Want(harness.OK).Logs(warning)
			s.Runs(s.image)
		})
	}
}

func TestACanaryThatMayNotBeDeletedLosesItsPods(t *testing.T) {
	s := canary.stage(t)
	var protected atomic.Bool
	protected.Store(true)
	s.webhook(registration.RuleWithOperations{
		Operations: []registration.OperationType{registration.Update, registration.Delete},
		Rule:       registration.Rule{APIGroups: []string{"apps"}, APIVersions: []string{"v1"}, Resources: []string{"deployments"}},
	}, "deployments", func(_ string, request *admissionv1.AdmissionRequest) verdict {
		if request.Operation == admissionv1.Delete && protected.Load() {
			return verdict{denial: "not here"}
		}
		return verdict{}
	})
	s.pass(1)
	s.release.Rollback().Want(harness.Error).Says("scaled to 0", "kubectl delete deployments.apps/web-canary")
	s.Env.Eventually("the canary's pods to go", func() bool {
		status, _ := s.Env.Get("apps/v1", "Deployment", "web-canary").Object["status"].(map[string]any)
		return status["replicas"] == nil
	})
	protected.Store(false)
	s.release.Rollback().Want(harness.OK)
	s.Runs(s.stable)
}

func TestAWebhookWithoutDryRunsCostsAWarning(t *testing.T) {
	s := subjects[3].stage(t)
	s.enforce()(policy{resource: "pods", denial: ": this webhook does not support dry run"})
	s.release.Advance(1).Want(harness.OK).Logs("could not be tried beforehand")
	s.parked(1)
}

func TestAdmissionThatAppearsBetweenJobsStopsTheNextBatch(t *testing.T) {
	policies := map[string]policy{
		"rolling":     {resource: "deployments", force: forcedMinReady},
		"StatefulSet": {resource: "statefulsets", force: noPartition},
		"DaemonSet":   {resource: "daemonsets", force: noOnDelete},
	}
	eachSubject(t, func(t *testing.T, subject subject) {
		p, has := policies[subject.name]
		if !has {
			return
		}
		s := subject.stage(t)
		s.pass(1)
		enforce := s.enforce()
		enforce(p)
		s.release.Advance(2).Want(harness.Error).Says("undoes the change").WroteNothing()
		s.parked(1)
		enforce(policy{})
		s.rolledBack(1)
	})
}

func TestASettingThatAdmissionChangesInARealWriteStopsTheRollout(t *testing.T) {
	s := rolling.stage(t)
	s.enforce()(policy{resource: "deployments", force: `{"spec": {"minReadySeconds": 5}}`, realOnly: true})
	s.release.Advance(1).Want(harness.Refused).Says("spec.minReadySeconds", "was stopped").Phase("Parked")
	s.Rest()
	if s.Field("spec.paused") != true {
		t.Error("the Deployment is not paused")
	}
	s.Within(s.upTo(1))
	s.release.Rollback().Want(harness.OK)
	s.Runs(s.stable)
}

func TestAdmissionThatChangesTheTemplateOfOneOfSeveralTargets(t *testing.T) {
	s := rolling.stage(t, harness.NoRole())
	require.NoError(t, s.Env.ApplyAs("kustomize-controller", false, `{apiVersion: batch/v1, kind: CronJob, metadata: {name: sweep}, spec: {schedule: "0 3 * * *",
		jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: sweep, image: "web:v1"}]}}}}}}`))
	job := s.release.Input("workload", "deployment/web,cronjob/sweep")
	s.Env.ApplyRole(job.Command("role").Text().Want(harness.OK).Stdout)
	const mesh = `{"template": {"metadata": {"annotations": {"mesh": "on"}}}}`
	const inCronJob = `{"spec": {"jobTemplate": {"spec": ` + mesh + `}}}`
	enforce := s.enforce()
	for resource, force := range map[string]string{"deployments": `{"spec": ` + mesh + `}`, "cronjobs": inCronJob} {
		enforce(policy{resource: resource, force: force})
		job.Advance(1).Want(harness.Refused).Says("in any write").WroteNothing()
		job.Init().Want(harness.Refused).Says("in any write").WroteNothing()
	}

	enforce(policy{resource: "cronjobs", text: "batch-release/trial", force: inCronJob}) // as one that looks only at a template that changes
	job.Advance(1).Want(harness.OK).Logs("admission changes the stable template of cronjob/sweep", "Flux owns fields of cronjob/sweep", "spec.jobTemplate.spec.template by")
	job.Advance(2).Want(harness.OK)
	job.Advance(3).Want(harness.OK)
	s.Runs(s.image)
}
