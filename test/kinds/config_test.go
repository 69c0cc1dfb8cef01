package kinds

import (
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/org/batch-release-action/test/harness"
	"github.com/org/batch-release-action/test/proxy"
)

func settings(level string) harness.Builder {
	return harness.Object("v1", "ConfigMap", "settings").
		Set("data", map[string]string{"LEVEL": level, "app.conf": "listen 80\nlog " + level + "\nworkers 4\n"})
}

func password(value string) harness.Builder {
	return harness.Object("v1", "Secret", "db").Set("stringData", map[string]string{"user": "shop", "password": value})
}

func rendered(objects ...harness.Builder) string {
	var text strings.Builder
	for _, object := range objects {
		text.WriteString("---\n" + object.YAML())
	}
	return text.String()
}

func including(job harness.Job, objects ...harness.Builder) harness.Job {
	return job.Input("include-config", "true").Manifest(rendered(objects...))
}

// configured makes a workload that reads configmap/settings, and gives the product only the Role that role prints for it.
func configured(e *harness.Env, object harness.Builder) (*harness.Workload, func(id, level string) harness.Job) {
	object = object.NeedsConfigMap("settings")
	e.Apply(settings("info").YAML())
	w := e.Create(object)
	release := func(id, level string) harness.Job {
		return including(w.Release(id).Batches("100%").AdvanceAll(), settings(level), object)
	}
	release("r0", "info").ApplyRole()
	return w, release
}

func configMap(e *harness.Env, name string) *corev1.ConfigMap {
	return harness.As[corev1.ConfigMap](e.T, e.Get("v1", "ConfigMap", name))
}

func settingsOf(spec corev1.PodSpec) string { return spec.Containers[0].EnvFrom[0].ConfigMapRef.Name }

// levels counts the pods by the value that each would get if it started now.
func levels(w *harness.Workload) map[string]int {
	counts := map[string]int{}
	for _, pod := range w.Pods() {
		counts[configMap(w.Env, settingsOf(pod.Spec)).Data["LEVEL"]]++
	}
	return counts
}

// stored has the value in each ConfigMap of the namespace.
func stored(e *harness.Env) (values []string) {
	list, err := e.Client.CoreV1().ConfigMaps(e.Namespace).List(e.Ctx, metav1.ListOptions{})
	require.NoError(e.T, err)
	for _, item := range list.Items {
		values = append(values, item.Data["LEVEL"])
	}
	return slices.Sorted(slices.Values(values))
}

// awaitOldGone waits until no pod is terminating, and a Deployment has no more than so many ReplicaSets.
func awaitOldGone(w *harness.Workload, sets int) {
	e := w.Env
	e.Eventually("the old pods and revisions to go", func() bool {
		own := metav1.ListOptions{LabelSelector: "app=" + w.Name}
		pods, err := e.Client.CoreV1().Pods(e.Namespace).List(e.Ctx, own)
		require.NoError(e.T, err)
		history, err := e.Client.AppsV1().ReplicaSets(e.Namespace).List(e.Ctx, own)
		require.NoError(e.T, err)
		return len(pods.Items) == len(w.Pods()) && len(history.Items) <= sets
	})
}

func requestsFor(r *harness.Result, resource string) []proxy.Request {
	return slices.DeleteFunc(r.Proxy.Requests(), func(request proxy.Request) bool { return request.Resource != resource })
}

func showsNone(t *testing.T, r *harness.Result, values ...string) {
	t.Helper()
	told := r.Log + r.Summary + fmt.Sprint(r.Outputs)
	for _, request := range r.Proxy.Requests() {
		if request.Resource != "secrets" { // the record and Events
			told += string(request.Body)
		}
	}
	for _, value := range values {
		assert.NotContains(t, told, value)
		assert.NotContains(t, told, base64.StdEncoding.EncodeToString([]byte(value)))
	}
}

// unlessShort leaves only the first kind to -short.
func unlessShort(kinds ...kind) []kind {
	if testing.Short() {
		return kinds[:1]
	}
	return kinds
}

func TestConfigurationAloneGoesOutInBatchesAndComesBack(t *testing.T) {
	each(t, append(unlessShort(rolling, blueGreen, daemonSet), unlessShort(ordered, canary)...), func(t *testing.T, k kind) {
		e := harness.New(t, harness.NoRole())
		object := k.object.NeedsConfigMap("settings").NeedsSecret("db")
		e.Add(settings("info"), password("zq1x"))
		web := e.Create(object)
		before := web.Template()
		run := func(id int64) harness.Job {
			return including(web.Job().GitHub(id, 1).Styled(k.style, batches), settings("debug"), password("zq2y"), object)
		}
		including(k.release(web, ""), settings("debug"), password("zq2y"), object).ApplyRole()
		showsChanges := func(job harness.Job) *harness.Result {
			result := job.Want(harness.OK).Summarizes("configmap/settings: LEVEL: info -> debug", "app.conf:2: - log info", "app.conf:2: + log debug", "secret/db: password: changed")
			assert.NotContains(t, result.Summary, "secret/db: user")
			assert.NotContains(t, warnings(result), "configmap/")
			showsNone(t, result, "zq1x", "zq2y")
			return result
		}

		showsChanges(run(1).Preview()).WroteNothing()
		showsChanges(run(1).Advance(1))
		web.Within(k.towards(1))
		assert.Equal(t, 1, levels(web)["debug"])
		assert.Equal(t, "info", configMap(e, "settings").Data["LEVEL"])
		run(1).Rollback().Want(harness.OK)
		assert.Equal(t, map[string]int{"info": size}, levels(web))
		assert.Equal(t, before, web.Template())

		showsChanges(run(2).Advance(1))
		including(run(2), settings("warn"), password("zq2y"), object).Advance(2).Want(harness.Refused).Says("other content in configmap/settings").WroteNothing()
		run(2).Input("include-config", "").Advance(2).Want(harness.Refused).Says("needs include-config").WroteNothing()
		showsChanges(run(2).Advance(2))
		assert.Equal(t, 2, levels(web)["debug"])
		showsChanges(run(2).Input("manifest", "").Advance(3)).Phase("Completed")
		assert.Equal(t, map[string]int{"debug": size}, levels(web))
		sources := web.Template().Spec.Containers[0].EnvFrom
		secret := harness.As[corev1.Secret](t, e.Get("v1", "Secret", sources[1].SecretRef.Name))
		assert.Equal(t, "zq2y", string(secret.Data["password"]))
		assert.True(t, *secret.Immutable && *configMap(e, sources[0].ConfigMapRef.Name).Immutable)

		pods := uids(web)
		run(3).AdvanceAll().Want(harness.Unchanged)
		assert.Equal(t, pods, uids(web))
		web.Job().GitHub(4, 1).Undo().Want(harness.OK).Summarizes("LEVEL: debug -> info")
		assert.Equal(t, map[string]int{"info": size}, levels(web))
		assert.Equal(t, before, web.Template())
		web.NoTrace("/settings-", "/db-")
	})
}

func TestEveryPlaceInAPodGetsTheCopy(t *testing.T) {
	e := harness.New(t, harness.NoRole())
	long := strings.Repeat("x", 241) + ".settings-v1"
	const manifest = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: LONG}, data: {a: VALUE}, binaryData: {b: /w==}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: '{"x": "VALUE"}', a: b}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: unused}, data: {a: VALUE}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      imagePullSecrets: [{name: login}]
      volumes:
        - {name: a, configMap: {name: LONG}}
        - {name: b, secret: {secretName: login}}
        - {name: c, projected: {sources: [{configMap: {name: LONG}}, {secret: {name: login}}]}}
        - {name: d, csi: {driver: csi.example.com, nodePublishSecretRef: {name: login}}}
      initContainers: [{name: init, image: "web:v1", envFrom: [{configMapRef: {name: LONG}}, {secretRef: {name: login}}]}]
      containers:
        - name: web
          image: web:v1
          env:
            - {name: A, valueFrom: {configMapKeyRef: {name: LONG, key: a}}}
            - {name: B, valueFrom: {secretKeyRef: {name: login, key: a}}}
`
	with := func(value string) string { return strings.NewReplacer("LONG", long, "VALUE", value).Replace(manifest) }
	e.Apply(with("one"))
	web := e.Adopt("apps/v1", "Deployment", "web")
	release := web.Release("r1").Batches("100%").Input("include-config", "true").Manifest(with("two")).AdvanceAll()
	release.ApplyRole()
	release.Want(harness.OK).Logs("left alone: configmap/unused")

	spec := web.Pods()[0].Spec
	copied, login := spec.Volumes[0].ConfigMap.Name, spec.ImagePullSecrets[0].Name
	assert.Regexp(t, `^x{241}-[0-9a-f]{10}$`, copied)
	assert.Regexp(t, `^login-[0-9a-f]{10}$`, login)
	assert.Equal(t, 4, strings.Count(spec.String(), copied))
	assert.Equal(t, 6, strings.Count(spec.String(), login))
	assert.Equal(t, []byte{0xff}, configMap(e, copied).BinaryData["b"])
	assert.Equal(t, "kubernetes.io/dockerconfigjson", e.Get("v1", "Secret", login).Object["type"])
	assert.Equal(t, "one", configMap(e, "unused").Data["a"])
	release.Input("release", "r2").Want(harness.Unchanged)
}

var onePod = harness.Deployment("web").Replicas(1)

func TestKustomizesNamesAreKeptAndGoWithTheirRevisions(t *testing.T) {
	e := harness.New(t, harness.NoRole())
	build := func(level string) string {
		dir := filepath.Dir(e.File("kustomization.yaml", "{resources: [web.yaml], configMapGenerator: [{name: settings, literals: [LEVEL="+level+"]}]}"))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "web.yaml"), []byte(onePod.NeedsConfigMap("settings").Set("spec.revisionHistoryLimit", 1).YAML()), 0o600))
		return e.Exec("kubectl", "kustomize", dir)
	}
	e.Apply(build("a"))
	web := e.Adopt("apps/v1", "Deployment", "web")
	release := web.Job().Batches("100%").Input("include-config", "true").AdvanceAll()
	release.Manifest(build("a")).ApplyRole()
	for _, level := range []string{"b", "c", "d"} {
		manifest := build(level)
		result := release.Manifest(manifest).Want(harness.OK)
		assert.Contains(t, manifest, "name: "+settingsOf(web.Template().Spec)+"\n")
		assert.Empty(t, requestsFor(result, "secrets"))
		assert.NotRegexp(t, "warning: .*configmap/", result.Log)
		awaitOldGone(web, 2)
	}
	assert.Equal(t, []string{"a", "c", "d"}, stored(e), "the first is not ours")
	e.Exec("kubectl", "apply", "-f", e.File("all.yaml", build("d")))
	web.Job().Undo().Text().Want(harness.OK)
	assert.Equal(t, map[string]int{"c": 1}, levels(web))
}

func TestHelmsFixedNamesGetCopiesAndHelmGoesOn(t *testing.T) {
	e := harness.New(t, harness.NoRole())
	object := onePod.NeedsConfigMap("settings")
	dir := chart(e, object.YAML(), "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {LEVEL: {{ .Values.level }} }}")
	e.Exec("helm4", "install", "web", dir, "--set", "level=info")
	web := e.Adopt("apps/v1", "Deployment", "web")
	release := web.Job().Batches("100%").Input("include-config", "true").Manifest(e.Exec("helm4", "template", "web", dir, "--set", "level=debug")).AdvanceAll()
	release.ApplyRole()
	release.Want(harness.OK)
	assert.Equal(t, map[string]int{"debug": 1}, levels(web))
	release.Input("include-config", "").Preview().Want(harness.OK).Logs("in place of its copy", "other content in the manifest than in the cluster")

	require.NoError(t, e.ApplyAs("helm", true, "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {LEVEL: debug}}"))
	release.Want(harness.Unchanged) // the original has caught up, and no pod has to change for that
	e.Exec("helm4", "upgrade", "web", dir, "--set", "level=debug", "--force-conflicts")
	web.Complete()
	assert.Equal(t, "settings", settingsOf(web.Template().Spec))
}

func TestACopyStaysWhileAnythingRefersToIt(t *testing.T) {
	e := harness.New(t, harness.NoRole())
	web, release := configured(e, onePod.Set("spec.revisionHistoryLimit", 1))
	user := func(name string) harness.Builder {
		return harness.Deployment(name).NeedsConfigMap(settingsOf(web.Template().Spec))
	}
	template := func(name string) any {
		return user(name).Set("spec.template.spec.restartPolicy", "Never").Obj().Object["spec"].(map[string]any)["template"]
	}
	users := map[string]func() harness.Builder{
		"a": func() harness.Builder { return user("other").Replicas(0).Set("spec.paused", true) },
		"b": func() harness.Builder {
			return harness.Object("batch/v1", "CronJob", "other").Set("spec.schedule", "@yearly").Set("spec.jobTemplate.spec.template", template("cron"))
		},
		"c": func() harness.Builder {
			return harness.Object("v1", "Pod", "other").Set("spec", template("bare").(map[string]any)["spec"])
		},
	}
	var added []harness.Builder
	for _, level := range slices.Sorted(maps.Keys(users)) {
		release(level, level).Want(harness.OK)
		added = append(added, users[level]())
		e.Add(added[len(added)-1])
	}
	for _, level := range []string{"d", "e", "f"} {
		awaitOldGone(web, 2)
		release(level, level).Want(harness.OK)
	}
	assert.Equal(t, []string{"a", "b", "c", "e", "f", "info"}, stored(e))

	for _, object := range added {
		require.NoError(t, e.Resource(object.Obj().GetAPIVersion(), object.Obj().GetKind()).Delete(e.Ctx, "other", *metav1.NewDeleteOptions(0)))
	}
	web.Job().Status().Want(harness.OK).WroteNothing()
	web.Job().Undo().Want(harness.OK).Logs("which nothing refers to any more")
	assert.Equal(t, []string{"e", "f", "info"}, stored(e))
	assert.Equal(t, map[string]int{"e": 1}, levels(web))
}

func TestTwoReleasesShareACopy(t *testing.T) {
	write := proxy.Is(proxy.Write)
	// In each case web has used the copy and leaves it, while worker comes to it.
	for name, race := range map[string]func(t *testing.T, worker, cleanUp harness.Job){
		"the cleanup comes before the claim": func(_ *testing.T, worker, cleanUp harness.Job) {
			worker.Overtaken(write.On("configmaps"), func(*harness.Running) { cleanUp.Want(harness.Unchanged).Logs("delete configmap/") }).Want(harness.OK)
		},
		"the cleanup comes before the template": func(_ *testing.T, worker, cleanUp harness.Job) {
			worker.Overtaken(write.On("deployments"), func(*harness.Running) { cleanUp.Want(harness.Unchanged).WroteNothing() }).Want(harness.OK)
		},
		"the cleanup comes between the record and the canary": func(_ *testing.T, worker, cleanUp harness.Job) {
			canary := worker.Styled("canary", "1, 100%")
			canary.ApplyRole()
			canary.Meanwhile(proxy.Applied().On("deployments"), func(*harness.Running) { cleanUp.Want(harness.Unchanged).WroteNothing() }).Want(harness.OK)
		},
		"the claim comes before the deletion": func(t *testing.T, worker, cleanUp harness.Job) {
			result := cleanUp.Overtaken(write.On("configmaps"), func(*harness.Running) { worker.Want(harness.OK) }).Want(harness.Unchanged)
			assert.Len(t, result.Proxy.Requests(proxy.Write), 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := harness.New(t, harness.NoRole())
			web, releaseWeb := configured(e, onePod.Set("spec.revisionHistoryLimit", 0))
			worker, releaseWorker := configured(e, harness.Deployment("worker").Replicas(1))
			releaseWeb("r1", "shared").Want(harness.OK)
			e.Add(harness.Deployment("keeper").Replicas(0).Set("spec.paused", true).NeedsConfigMap(settingsOf(web.Template().Spec)))
			releaseWeb("r2", "later").Want(harness.OK)
			awaitOldGone(web, 1)
			e.Delete("apps/v1", "Deployment", "keeper")

			race(t, releaseWorker("w1", "shared").Timeout("20s"), releaseWeb("r2", "later"))
			assert.Equal(t, map[string]int{"shared": 1}, levels(worker))
		})
	}
}

func TestTwoReleasesCreateOneCopyAtOnce(t *testing.T) {
	t.Parallel()
	for _, quota := range []string{"2", "9"} { // a quota that is used up answers before the API server sees that the copy exists
		t.Run("a quota of "+quota, func(t *testing.T) { createAtOnce(t, quota) })
	}
}

func limit(e *harness.Env, resource, count string) {
	e.Add(harness.Object("v1", "ResourceQuota", "few").Set("spec.hard."+resource, count))
	e.Eventually("the quota to be counted", func() bool {
		return len(harness.As[corev1.ResourceQuota](e.T, e.Get("v1", "ResourceQuota", "few")).Status.Used) > 0
	})
}

func createAtOnce(t *testing.T, quota string) {
	e := harness.New(t, harness.NoRole())
	web, releaseWeb := configured(e, onePod)
	worker, releaseWorker := configured(e, harness.Deployment("worker").Replicas(1))
	limit(e, "configmaps", quota)
	releaseWeb("r1", "debug").Overtaken(proxy.Is(proxy.Write).On("configmaps"), func(*harness.Running) {
		releaseWorker("w1", "debug").Want(harness.OK)
	}).Want(harness.OK)
	assert.Equal(t, settingsOf(web.Template().Spec), settingsOf(worker.Template().Spec))
	assert.Equal(t, []string{"debug", "info"}, stored(e))
}

func TestARunThatLosesTheWorkloadLeavesNoCopy(t *testing.T) {
	e := harness.New(t, harness.NoRole())
	_, release := configured(e, onePod.Replicas(2))
	release("r1", "loser").Overtaken(proxy.Is(proxy.Write).On("configmaps"), func(*harness.Running) {
		release("r2", "winner").Batches("1, 100%").Advance(1).Want(harness.OK)
	}).Want(harness.Refused).Logs("create configmap/", "delete configmap/")
	assert.Equal(t, []string{"info", "winner"}, stored(e))
}

func TestConfigurationSurvivesAKillAfterEachWrite(t *testing.T) {
	sampled := harness.NewSample(t)
	each(t, unlessShort(rolling, canary, ordered), func(t *testing.T, k kind) {
		e := harness.New(t, harness.NoRole())
		web, release := configured(e, k.object.Replicas(2).Set("spec.revisionHistoryLimit", 1))
		release("r0", "info").Styled(k.style, "1, 100%").ApplyRole()
		runs := "info"
		for write, killed := 1, true; killed; write++ {
			if require.Less(t, write, 40); !sampled(0, write) {
				continue
			}
			level := fmt.Sprint("back", write)
			job := release(level, level).Styled(k.style, "1, 100%")
			if job.KillAfterWrite(write).Run(); job.Rollback().Run().Exit != 0 { // it has completed
				runs = level
			}
			assert.Equal(t, map[string]int{runs: 2}, levels(web), "rolled back after write %d", write)

			runs = fmt.Sprint("on", write)
			job = release(runs, runs).Styled(k.style, "1, 100%")
			killed = job.KillAfterWrite(write).Run().Killed
			require.Zero(t, job.Run().Phase("Completed").Exit)
			assert.Equal(t, map[string]int{runs: 2}, levels(web), "run again after write %d", write)
		}
		awaitOldGone(web, 2)
		release(runs, runs).Styled(k.style, "1, 100%").Want(harness.Unchanged)
		assert.Len(t, stored(e), 3, "the original, and a copy for each revision")
	})
}

func TestTheStartTriesTheCreationOfConfiguration(t *testing.T) {
	e := harness.New(t, harness.NoRole())
	web, object := e.Create(onePod), onePod.NeedsSecret("db")
	release := web.Release("r1").Batches("100%").AdvanceAll()
	including(release, password("zq1x"), object).ApplyRole()
	for says, secret := range map[string]harness.Builder{
		"valid config key": password("zq1x").Set("stringData.no/key", "zq2y"),
		"tls.crt":          password("zq1x").Set("type", "kubernetes.io/tls"),
		"is not base64":    password("zq1x").Set("data.key", "zq2y!"),
		"needs quotes":     password("zq1x").Set("stringData.pin", 97531),
	} {
		showsNone(t, including(release, secret, object).Want(harness.Invalid).Says("secret/db", says).WroteNothing(), "zq1x", "zq2y", "97531")
	}
	including(release, password("zq1x"), object).Init().Want(harness.Invalid).Says("include-config", "init does not take it")
	release.Input("include-config", "true").Image("web:v2").Want(harness.Invalid).Says("without a manifest")

	limit(e, "secrets", "0")
	including(release, password("zq1x"), object).Want(harness.Refused).Says("create secret/db", "exceeded quota").WroteNothing()
	e.Delete("v1", "ResourceQuota", "few")

	quoting := settings("correct-horse") // as a pod's log or a warning of the API server's might
	created := including(release, password("correct-horse"), quoting, object.NeedsConfigMap("settings"))
	created.ApplyRole()
	assert.NotContains(t, created.Want(harness.OK).Logs("secret/db: password: added", "LEVEL: (none) -> ***").Log, "correct-horse")
	assert.Nil(t, e.Get("v1", "Secret", "db").Object["immutable"], "one that did not exist is the user's own")
}

func TestAPolicysWordsAboutASecretAreNotShown(t *testing.T) {
	e := harness.New(t, harness.NoRole())
	if !serverAtLeast(e, "1.30") {
		t.Skip("ValidatingAdmissionPolicy came with 1.30")
	}
	web := e.Create(onePod)
	release := including(web.Release("r1").Batches("100%").AdvanceAll(), password("zq1x"), onePod.NeedsSecret("db"))
	release.ApplyRole()
	e.Exec("kubectl", "apply", "-f", e.File("policy.yaml", strings.ReplaceAll(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: NAME}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]}
  validations: [{expression: "false", messageExpression: "'too weak: ' + object.data.password"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: NAME}
spec: {policyName: NAME, validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAME}}}}
`, "NAME", e.Namespace)))
	e.Eventually("the policy to quote the value", func() bool {
		_, err := e.Resource("v1", "Secret").Create(e.Ctx, password("zq1x").Obj(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), base64.StdEncoding.EncodeToString([]byte("zq1x")))
	})
	showsNone(t, release.Want(harness.Refused).Says("ValidatingAdmissionPolicy", "not shown").WroteNothing(), "zq1x")

	e.Exec("kubectl", "patch", "validatingadmissionpolicybinding", e.Namespace, "--type=merge", "-p", `{"spec": {"validationActions": ["Warn"]}}`)
	e.Eventually("the policy only to warn", func() bool {
		_, err := e.Resource("v1", "Secret").Create(e.Ctx, password("zq1x").Obj(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil
	})
	showsNone(t, release.Manifest(rendered(password("z!"), onePod.NeedsSecret("db"))).Want(harness.OK).Logs("something about secret/db"), "z!", "too weak")
}

func TestWithoutIncludeConfigAMissingConfigMapIsAWarning(t *testing.T) {
	e := harness.New(t)
	web := e.Create(onePod)
	preview := web.Release("r1").Batches("100%").Manifest(rendered(settings("info"), password("zq1x"), onePod.NeedsConfigMap("settings").NeedsSecret("db"))).Preview()
	result := preview.Want(harness.OK).Logs("only the new pods need configmap/settings", "include-config")
	assert.Empty(t, requestsFor(result, "secrets"))
	preview.Input("include-config", "true").Want(harness.Error).Says("get, list, create, patch, delete on configmaps", "on secrets").WroteNothing()

	e.Grant(rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get"}})
	preview.Want(harness.OK).Logs("configmap/settings, which is in the manifest and not in the cluster")
	e.Add(settings("info"))
	assert.NotRegexp(t, "warning: .*configmap/", preview.Want(harness.OK).Log)
}

func TestTheRoleHasSecretsOnlyWhereOneIsInUse(t *testing.T) {
	role := harness.New(t).Job().Input("workload", "deployment/web").Batches("100%").Command("role").Text()
	object := onePod.NeedsConfigMap("settings").Set("metadata.namespace", "shop")
	printed := including(role, settings("info"), password("zq1x"), object).Want(harness.OK).Stdout
	assert.Contains(t, printed, "configmaps")
	assert.NotContains(t, printed, "secrets")
	assert.Contains(t, including(role, password("zq1x"), object.NeedsSecret("db")).Want(harness.OK).Stdout, "secrets")
	assert.Equal(t, role.Want(harness.OK).Stdout, including(role, password("zq1x"), onePod).Want(harness.OK).Stdout)
	assert.Equal(t, role.Want(harness.OK).Stdout, role.Manifest(rendered(settings("info"), object)).Want(harness.OK).Stdout)
}
