//go:build node

package node

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/org/batch-release-action/test/harness"
	"github.com/org/batch-release-action/test/referee"
)

func configuration(level, password string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {LEVEL: %s}}
---
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {PASSWORD: %s}}
---
`, level, password)
}

func readsConfiguration(spec *corev1.PodSpec) {
	settings := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}}
	spec.Volumes = []corev1.Volume{{Name: "settings", VolumeSource: corev1.VolumeSource{ConfigMap: settings}}}
	spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "settings", MountPath: "/etc/web"}}
}

func get(pod corev1.Pod, path string) (string, error) {
	client := http.Client{Timeout: harness.WaitLimit}
	response, err := client.Get("http://" + pod.Status.PodIP + ":8080" + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// printed has the pods by the configuration that each prints.
func printed(web *harness.Workload) map[string][]corev1.Pod {
	pods := map[string][]corev1.Pod{}
	for _, pod := range web.Pods() {
		text, err := get(pod, "/config")
		require.NoError(web.Env.T, err)
		pods[text] = append(pods[text], pod)
	}
	return pods
}

func TestOldAndNewConfigurationRunSideBySide(t *testing.T) {
	const before, after = "info info old", "debug debug new"
	web := create(t, base.Replicas(0))
	e, object := web.Env, base.NeedsConfigMap("settings").NeedsSecret("db").Pod(readsConfiguration)
	require.NoError(t, e.ApplyAs(harness.User, true, configuration("info", "old")+object.YAML()))
	web.Complete()
	web.Baseline()
	release := web.Release("r1").Batches("50%, 100%").Input("include-config", "true").Manifest(configuration("debug", "new") + object.YAML())
	release.ApplyRole()
	sideBySide := func() (stable corev1.Pod) {
		pods := printed(web)
		require.Len(t, pods[before], 1)
		require.Len(t, pods[after], 1)
		return pods[before][0]
	}
	awaitBoth := func(what string, is func(corev1.Pod) bool) {
		e.Eventually(what, func() bool {
			pods := slices.DeleteFunc(web.Pods(), func(pod corev1.Pod) bool { return !referee.Ready(&pod) })
			return len(pods) == 2 && slices.ContainsFunc(pods, is)
		})
	}

	release.Advance(1).Want(harness.OK)
	web.Within(harness.Bounds{New: 1, Ready: 2, Total: 3})
	stable := sideBySide()

	_, err := get(stable, "/exit")
	require.Error(t, err, "the container exits without an answer")
	awaitBoth("the stable container to restart", func(pod corev1.Pod) bool {
		return pod.UID == stable.UID && pod.Status.ContainerStatuses[0].RestartCount == 1
	})
	sideBySide()

	e.Delete("v1", "Pod", stable.Name)
	awaitBoth("the stable pod to be replaced", func(pod corev1.Pod) bool { return pod.UID != stable.UID && pod.GenerateName == stable.GenerateName })
	sideBySide()

	release.Rollback().Want(harness.OK)
	assert.Len(t, printed(web)[before], 2)
}

func TestAJobWithoutTheManifestHidesASecretInALog(t *testing.T) {
	const logged = "no settings"
	web := create(t, base)
	web.Env.Apply(configuration("info", "old"))
	release := web.Release("r1").Plan("{maxRestarts: 1, batches: [{replicas: 1}, 100%]}").Input("include-config", "true").
		Manifest(configuration("info", logged) + base.Image(exits).NeedsSecret("db").YAML())
	release.Input("pod-logs", "true").ApplyRole()
	require.True(t, release.Advance(1).KillAfterWrite(2).Run().Killed, "once the copy and the template are written")
	failed := release.Input("manifest", "").Input("include-config", "").Advance(1).Want(harness.Unhealthy).Logs("Last lines", "***")
	assert.NotContains(t, failed.Log, logged)
}

func TestAReleasedSecretIsHiddenInTheLogOfACheck(t *testing.T) {
	nightly(t)
	web := create(t, base)
	web.Env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: db-0123456789}, stringData: {PASSWORD: no settings}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: smoke}, spec: {schedule: "@yearly", suspend: true, jobTemplate: {spec: {template: {spec: {
  restartPolicy: Never, containers: [{name: smoke, image: "` + exits + `", envFrom: [{secretRef: {name: db-0123456789}}]}]}}}}}}`)
	release := web.Release("r1").Image(v2).Plan("{batches: [1, 100%], checks: [{name: smoke, job: {from: cronjob/smoke}}]}")
	release.ApplyRole()
	assert.NotContains(t, release.Advance(1).Want(harness.Unhealthy).Logs("cannot read secret/db-0123456789").Log, "no settings")
	web.Env.Grant(rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get"}})
	assert.NotContains(t, release.Advance(1).Want(harness.Unhealthy).Logs("***").Log, "no settings")
}
