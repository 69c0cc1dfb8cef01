package apps

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/org/batch-release-action/test/harness"
)

// behindOneAddress is a kubeconfig that reaches both clusters through one gateway, as Rancher's do.
func (a *app) behindOneAddress() string {
	mux, config := http.NewServeMux(), api.NewConfig()
	gateway := httptest.NewTLSServer(mux)
	a.t.Cleanup(gateway.Close)
	for name, e := range map[string]*harness.Env{"eu": a.eu, "us": a.us} {
		server, err := url.Parse(e.URL)
		require.NoError(a.t, err)
		forward := httputil.NewSingleHostReverseProxy(server)
		forward.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(e.Config))
		require.NoError(a.t, err)
		mux.Handle("/"+name+"/", http.StripPrefix("/"+name, forward))
		config.Clusters[name] = &api.Cluster{
			Server: gateway.URL + "/" + name, CertificateAuthorityData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gateway.Certificate().Raw}),
		}
		config.AuthInfos[name], config.Contexts[name] = &api.AuthInfo{Token: e.Identity.Token}, &api.Context{Cluster: name, AuthInfo: name}
	}
	text, err := clientcmd.Write(*config)
	require.NoError(a.t, err)
	return a.eu.File("gateway", string(text))
}

func TestOneTargetNamesTheClustersBehindTheSameAddress(t *testing.T) {
	a := newSmall(t, nil)
	r1 := a.release("r1").Input("kubeconfig", a.behindOneAddress())
	r1.Image("shop:v2").Advance(1).Want(harness.OK)
	one(r1, "eu", "deployment/web").Advance(2).Want(harness.OK).Says("all 4 targets")
	a.at(2, "v1")
	one(r1, "us", "deployment/web").Abandon().Want(harness.OK).Says("all 4 targets")
	for _, w := range a.batched {
		w.Complete()
	}
	a.runs("v1")
}

func TestAnImageHasToReachAWorkloadInEveryCluster(t *testing.T) {
	a := newSmall(t, nil)
	a.batched[1].SetImage("us.example/shop:v1")
	a.batched[1].Complete()
	r1 := a.release("r1").AdvanceAll()
	t.Log(r1.Image("shop:v2").Want(harness.Invalid).Says("deployment/web on us, which runs us.example/shop, gets none").WroteNothing().Message)
	r1.Image("shop:v2, us.example/shop:v2").Want(harness.OK)
	a.runs("v2")
}

func TestAReleaseHasAtMost100Targets(t *testing.T) {
	names := "cronjob/sweep"
	for i := range 50 {
		names += fmt.Sprint(",deployment/web", i)
	}
	newClusters(t).release("r1").Input("workload", names).Image("shop:v2").Advance(1).Want(harness.Invalid).Says("102 targets").WroteNothing()
}
