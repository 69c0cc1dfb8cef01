//go:build linux

package traffic

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/org/batch-release-action/test/harness"
)

// sharedRouter leads / to service/web, /api to service/api and, where one rule can, /both to the two.
type sharedRouter struct {
	router
	apiVersion, kind string
}

func shared(r router, apiVersion, kind, objects string) sharedRouter {
	r.objects = objects + "\n---\n" + harness.Service("api").YAML()
	return sharedRouter{r, apiVersion, kind}
}

const pathsToBoth = `
  rules: [{host: shop.test, http: {paths: [
    {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}},
    {path: /api, pathType: Prefix, backend: {service: {name: api, port: {number: 80}}}}]}}]`

var (
	sharedRoute = shared(httpRoute, "gateway.networking.k8s.io/v1", "HTTPRoute", routeWith(`
  {backendRefs: [{name: web, port: 80}]},
  {matches: [{path: {value: /api}}], backendRefs: [{name: api, port: 80}]},
  {matches: [{path: {value: /both}}], backendRefs: [{name: web, port: 80}, {name: api, port: 80}]}`))
	sharedIngress = shared(ingress, "networking.k8s.io/v1", "Ingress", `
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  ingressClassName: nginx`+pathsToBoth)
	sharedMesh = shared(virtualService, "networking.istio.io/v1", "VirtualService", `
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: web}
spec:
  hosts: [shop.test]
  http:
  - {name: both, match: [{uri: {prefix: /both}}], route: [{destination: {host: web}, weight: 3}, {destination: {host: api}, weight: 1}]}
  - {name: api, match: [{uri: {prefix: /api}}], route: [{destination: {host: api}}]}
  - {name: web, route: [{destination: {host: web}}]}`)
	// sharedPatch has an annotation for each Service's weights, as an Ingress of AWS's load balancer does.
	sharedPatch = shared(router{
		name: "custom", role: ingress.role, prepare: ingress.prepare,
		traffic: `custom: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: web, patch: {metadata: {annotations: {
    "acme.test/${workload}": "${workload}=${stable-weight} ${preview-service}=${weight}"}}}}`,
	}, "networking.k8s.io/v1", "Ingress", `
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, annotations: {acme.test/web: web=100, acme.test/api: api=100}}
spec:`+pathsToBoth)
)

// pair is a shop with a second workload behind the same router. Its pods answer a1, and web's v1.
type pair struct {
	*shop
	sharedRouter sharedRouter
	api          *harness.Workload
}

func openPair(t *testing.T, r sharedRouter, proxied bool) *pair {
	s := open(t, setup{router: r.router, shape: canary, replicas: 2, proxied: proxied})
	p := &pair{shop: s, sharedRouter: r, api: s.Env.Create(harness.Deployment("api").Budget("1", "1").Replicas(2).Image("api:a1").Applied())}
	if proxied {
		s.Env.Eventually("Traefik to reach both", func() bool { return s.get("/api") == "a1" })
	}
	s.Baseline()
	return p
}

// batch is one pod, with a share of the requests and, where the router can match, all that have a header.
func (p *pair) batch(percent int, header string) string {
	if p.sharedRouter.name == "custom" {
		return fmt.Sprintf(`{replicas: 1, traffic: %d%%}`, percent)
	}
	return fmt.Sprintf(`{replicas: 1, traffic: %d%%, match: [{headers: [{name: %s, value: "1"}]}]}`, percent, header)
}

func (p *pair) apiRelease(id, batches string) harness.Job {
	plan := strings.NewReplacer("service: web", "service: api", "style: canary", "style: rolling").Replace(p.plan(batches))
	return p.api.Release(id).Image("api:a2").Plan(plan)
}

// routing is all that says where requests go: the router without our annotation, and any canary of it without its name.
func (p *pair) routing() (facts []string) {
	for key, value := range p.Env.Snapshot() {
		name, field, _ := strings.Cut(key, " ")
		routes := strings.HasPrefix(field, "spec.") || strings.HasPrefix(field, "metadata.annotations.") && !strings.HasSuffix(field, "batch-release/original")
		if routes && strings.HasPrefix(name, p.sharedRouter.kind+"/") {
			facts = append(facts, strings.TrimSuffix(name, "-api")+" "+field+" "+value)
		}
	}
	return facts
}

// together runs the jobs at the same moment.
func together(jobs ...harness.Job) {
	var running []*harness.Running
	for _, job := range jobs {
		running = append(running, job.Start())
	}
	for _, job := range running {
		job.Wait().Want(harness.OK)
	}
}

// divides asserts each version's percentage of 1,000 requests. The margin is over four standard deviations.
func (p *pair) divides(want map[string]int, path string, headers ...string) {
	p.t.Helper()
	answers, total := p.answers(1000, path, headers...), 0
	p.t.Log(path, headers, answers)
	for version, percent := range want {
		assert.InDelta(p.t, 10*percent, answers[version], 70, "%s of %s %s: %v", version, path, headers, answers)
		total += answers[version]
	}
	assert.Equal(p.t, 1000, total, "%s %s: %v", path, headers, answers)
}

func (p *pair) bothEnded(web, api string, except ...string) {
	p.t.Helper()
	p.Env.Eventually("the deleted pods to go", func() bool { return len(p.api.Pods()) == 2 })
	p.api.Runs(api)
	p.ended(web, except...)
}

func TestTwoWorkloadsDivideTheirRequestsOnOneRouter(t *testing.T) {
	t.Parallel()
	for _, r := range []sharedRouter{sharedRoute, sharedIngress} {
		t.Run(r.name, func(t *testing.T) {
			p := openPair(t, r, true)
			inOneRule, load := r.kind == "HTTPRoute", p.load()
			web := p.release("r1", p.batch(20, "x-preview")+", "+p.batch(0, "x-web"))
			api := p.apiRelease("r1", p.batch(40, "x-preview")+", "+p.batch(60, "x-api"))

			together(web.Advance(1), api.Advance(1))
			p.divides(map[string]int{"v1": 80, "v2": 20}, "/")
			p.divides(map[string]int{"a1": 60, "a2": 40}, "/api")
			p.only("v2", "/", "X-Preview: 1")
			p.only("a2", "/api", "X-Preview: 1")
			if inOneRule {
				p.divides(map[string]int{"v1": 40, "v2": 10, "a1": 30, "a2": 20}, "/both")
				p.divides(map[string]int{"v2": 50, "a2": 50}, "/both", "X-Preview: 1")
			}

			together(web.Advance(2), api.Advance(2))
			p.only("v2", "/", "X-Web: 1")
			p.only("v1", "/", "X-Api: 1")
			p.only("a2", "/api", "X-Api: 1")
			if inOneRule {
				p.divides(map[string]int{"v2": 50, "a1": 20, "a2": 30}, "/both", "X-Web: 1")
				p.divides(map[string]int{"v1": 50, "a2": 50}, "/both", "X-Api: 1")
				p.divides(map[string]int{"v2": 50, "a2": 50}, "/both", "X-Web: 1", "X-Api: 1")
			}
			p.within(1)

			web.Advance(3).Want(harness.OK)
			load.settles("v2", "the release of both")
			p.divides(map[string]int{"a1": 40, "a2": 60}, "/api")
			p.only("a2", "/api", "X-Api: 1")
			api.Rollback().Want(harness.OK)
			load.lossless("the other's rollback")
			p.bothEnded("web:v2", "api:a1")
		})
	}
}

func TestTwoWorkloadsInOneRuleOfAVirtualService(t *testing.T) {
	p := openPair(t, sharedMesh, false)
	web, api := p.release("r1", p.batch(20, "x-web")), p.apiRelease("r1", p.batch(40, "x-api"))
	together(web.Advance(1), api.Advance(1))

	// The mesh takes the first route that matches.
	firstFor := func(headers ...string) map[string]float64 {
		for _, route := range p.Env.Get(sharedMesh.apiVersion, sharedMesh.kind, "web").Object["spec"].(map[string]any)["http"].([]any) {
			match, meets := asJSON(t, route.(map[string]any)["match"]), true
			for _, header := range []string{"x-web", "x-api"} {
				meets = meets && (!strings.Contains(match, header) || strings.Contains(fmt.Sprint(headers), header))
			}
			if !meets {
				continue
			}
			shares, total := map[string]float64{}, 0.0
			for _, to := range route.(map[string]any)["route"].([]any) {
				weight := float64(to.(map[string]any)["weight"].(int64))
				shares[to.(map[string]any)["destination"].(map[string]any)["host"].(string)], total = weight, total+weight
			}
			for host := range shares {
				shares[host] = 100 * shares[host] / total
			}
			return shares
		}
		return nil
	}
	assert.Equal(t, map[string]float64{"web": 60, "web-preview": 15, "api": 15, "api-preview": 10}, firstFor())
	assert.Equal(t, map[string]float64{"web-preview": 75, "api": 15, "api-preview": 10}, firstFor("x-web"))
	assert.Equal(t, map[string]float64{"web": 60, "web-preview": 15, "api-preview": 25}, firstFor("x-api"))
	assert.Equal(t, map[string]float64{"web-preview": 75, "api-preview": 25}, firstFor("x-web", "x-api"))
	p.within(1)

	together(web.Advance(2), api.Advance(2))
	p.bothEnded("web:v2", "api:a2")
}

// killedAtEachWrite runs a job until it gets through, and asserts after each kill.
func (p *pair) killedAtEachWrite(job harness.Job, check func()) {
	for kills := 0; job.KillAfterWrite(1).Run().Killed; kills++ {
		require.Less(p.t, kills, 40, "the runs make no progress")
		check()
	}
}

func TestOneReleaseEndsWhileTheOtherIsParked(t *testing.T) {
	t.Parallel()
	const aboutRouting = `warning:.*(drift on|httproute/|ingress/|service/)`
	endings := []struct {
		name, image string
		end         func(p *pair, web harness.Job, apiHolds func())
	}{
		{"completed", "web:v2", func(_ *pair, web harness.Job, _ func()) { web.AdvanceAll().Want(harness.OK) }},
		{"rolled back", "web:v1", func(_ *pair, web harness.Job, _ func()) { web.Rollback().Want(harness.OK) }},
		{"abandoned", "web:v1", func(_ *pair, web harness.Job, _ func()) { web.Abandon().Want(harness.OK) }},
		{"killed", "web:v1", func(p *pair, web harness.Job, apiHolds func()) {
			p.killedAtEachWrite(web.Advance(2), apiHolds)
			p.killedAtEachWrite(web.Rollback(), apiHolds)
		}},
		{"lost", "web:v1", func(p *pair, web harness.Job, _ func()) {
			p.Env.Replace(p.workload.Replicas(p.replicas))
			assert.NotContains(p.t, web.Rollback().Want(harness.Refused).Says("service/web").WroteNothing().Message, "service/api")
			p.Job().Abandon().Want(harness.OK)
		}},
	}
	for row, r := range []sharedRouter{sharedRoute, sharedIngress, sharedMesh, sharedPatch} {
		for column, ending := range endings {
			for _, order := range []string{"first", "second"} {
				// CI has time for one ending of each router, by the release that has more to hand over.
				if testing.Short() && (order != "first" || column != []int{1, 4, 2, 0}[row]) {
					continue
				}
				t.Run(r.name+" whose "+order+" is "+ending.name, func(t *testing.T) {
					p := openPair(t, r, false)
					web := p.release("w1", p.batch(20, "x-preview")+", "+p.batch(33, "x-web"))
					api := p.apiRelease("a1", p.batch(40, "x-preview"))
					api.Advance(1).Want(harness.OK)
					alone := p.routing()
					if order == "first" {
						api.Rollback().Want(harness.OK)
						api = api.Input("release", "a2")
						web.Advance(1).Want(harness.OK)
						assert.NotRegexp(t, aboutRouting+"|web-preview", api.Preview().Text().Want(harness.OK).Log)
						api.Advance(1).Want(harness.OK)
					} else {
						assert.NotRegexp(t, aboutRouting+"|api-preview", web.Preview().Text().Want(harness.OK).Log)
						web.Advance(1).Want(harness.OK)
					}
					holds := func(release harness.Job) {
						assert.NotRegexp(t, aboutRouting, release.Advance(1).Want(harness.Unchanged).WroteNothing().Log)
					}
					holds(web)
					holds(api)
					p.within(1)

					ending.end(p, web, func() { holds(api) })
					holds(api)
					assert.ElementsMatch(t, alone, p.routing())
					api.Rollback().Want(harness.OK)
					p.Complete()
					if ending.name == "lost" { // kubectl replace has changed the workload's owners
						p.bothEnded(ending.image, "api:a1", "Deployment/web ")
					} else {
						p.bothEnded(ending.image, "api:a1")
					}
				})
			}
		}
	}
}

// application is one release of both workloads.
func (p *pair) application(batches string) harness.Job {
	return p.Env.Job().Input("namespace", p.Env.Namespace).Input("release", "r1").Image("web:v2, api:a2").Plan(fmt.Sprintf(`
workloads:
  - {workload: deployment/web, style: canary, traffic: {service: web, grace: %[1]s, %[2]s}}
  - {workload: deployment/api, traffic: {service: api, grace: %[1]s, %[2]s}}
batches: [%[3]s, 100%%]`, p.grace, p.traffic, batches))
}

func TestThePlanOfAnApplicationSharesARouter(t *testing.T) {
	t.Parallel()
	for _, r := range []sharedRouter{sharedRoute, sharedIngress} {
		if testing.Short() && r.kind != "Ingress" {
			continue
		}
		t.Run(r.name, func(t *testing.T) {
			p := openPair(t, r, true)
			release := p.application(p.batch(20, "x-preview"))
			release.Advance(1).Want(harness.OK)
			p.divides(map[string]int{"v1": 80, "v2": 20}, "/")
			p.divides(map[string]int{"a1": 80, "a2": 20}, "/api")
			p.only("v2", "/", "X-Preview: 1")
			p.only("a2", "/api", "X-Preview: 1")
			p.within(1)
			release.Advance(2).Want(harness.OK)
			p.bothEnded("web:v2", "api:a2")
		})
	}
}

func TestAnApplicationThatSharesARouterIsRolledBack(t *testing.T) {
	t.Parallel()
	for _, r := range []sharedRouter{sharedMesh, sharedRoute, sharedIngress} {
		if testing.Short() && r.kind != "VirtualService" {
			continue
		}
		t.Run(r.name, func(t *testing.T) {
			p := openPair(t, r, false)
			release := p.application(p.batch(20, "x-preview"))
			release.Advance(1).Want(harness.OK)
			p.within(1)
			release.Rollback().Input("workload", "deployment/api").Want(harness.OK)
			p.bothEnded("web:v1", "api:a1")
		})
	}
}

func TestTwoPatchesOfOneListAreRefused(t *testing.T) {
	r := shared(weighted, "traefik.io/v1alpha1", "TraefikService", strings.Replace(weighted.objects, "weight: 100}", "weight: 100}, {name: api, port: 80}", 1))
	p := openPair(t, r, false)
	const atOnce = "deployment/web does not fit on traefikservice/web beside deployment/api: both set spec.weighted.services"
	p.application(tenth).Preview().Want(harness.Refused).Says(atOnce)
	p.application(tenth).Advance(1).Want(harness.Refused).Says(atOnce).WroteNothing()

	web, held := p.release("w1", tenth), p.apiRelease("a1", tenth)
	held.Init().Want(harness.OK)
	web.Advance(1).Want(harness.OK)
	routed := p.routing()

	const says = "spec.weighted.services of traefikservice/web is in use by a release of deployment/web"
	held.Advance(1).Want(harness.Refused).Says(says).WroteNothing()
	held.Rollback().Want(harness.OK)
	held.Input("release", "a2").Advance(1).Want(harness.Refused).Says(says).WroteNothing()
	assert.ElementsMatch(t, routed, p.routing())
	p.within(1)
	web.Rollback().Want(harness.OK)
	p.bothEnded("web:v1", "api:a1")
}

func TestTwoWorkloadsBehindOneServiceAreRefused(t *testing.T) {
	s := open(t, setup{router: ingress, shape: rolling, replicas: 2})
	web := s.release("r1", tenth)
	web.Advance(1).Want(harness.OK)
	labels := map[string]any{"app": "web", "track": "twin"}
	twin := s.Env.Create(harness.Deployment("twin").Replicas(1).Set("spec.selector.matchLabels", labels).Set("spec.template.metadata.labels", labels))
	second := twin.Release("r2").Image("twin:v2").Plan(s.plan("1"))

	refusal := second.Advance(1).Want(harness.Refused).Says("service/web is in use by a release of deployment/web").WroteNothing()
	assert.NotContains(t, refusal.Message, "delete")
	second.Rollback().Want(harness.Unchanged).WroteNothing()
	web.Advance(1).Want(harness.Unchanged).WroteNothing()
	web.Rollback().Want(harness.OK)

	one, other := web.Input("release", "r2").Advance(1).Start(), second.Advance(1).Start()
	one.Wait().Want(harness.Refused).Says("service/web also selects", "deployment/twin").WroteNothing()
	other.Wait().Want(harness.Refused).Says("service/web also selects", "deployment/web").WroteNothing()
	both := web.Input("release", "r3").Input("workload", "").Image("web:v2, twin:v2").Plan(`
workloads: [{workload: deployment/web, traffic: {service: web}}, {workload: deployment/twin, traffic: {service: web}}]
batches: [1, 100%]`)
	both.Advance(1).Want(harness.Invalid).Says("a Service of its own").WroteNothing()
	s.NoTrace("Deployment/twin ")
}
