// Package cluster finds the credentials that a job was given, and makes the clients that use them.
package cluster

import (
	"context"
	"net"
	"net/url"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// client-go logs what the server says, unfiltered, to stderr. A zero logger discards it.
func init() { klog.SetLogger(klog.Logger{}) }

// listsAtOnce is more than one target ever makes.
const listsAtOnce = 12

// Access is the inputs that say which cluster to reach, and as whom. All may be empty.
type Access struct {
	Kubeconfig   string // a path, YAML, or YAML in base64
	Context      string
	Namespace    string
	Token        string
	OIDCAudience string
}

// Console is the log that a connection writes to.
type Console interface {
	Info(message string)
	Warn(message string)
	// Mask keeps a secret out of everything that is printed from now on.
	Mask(secret string)
}

// Cluster is one API server and one namespace.
type Cluster struct {
	Namespace, Server string
	// Context is the kubeconfig's, and empty in a pod.
	Context string
	Dynamic dynamic.Interface
	// Metadata reads objects without their spec and status.
	Metadata metadata.Interface
	// Core serves /api/v1 in protobuf, which keeps thousands of pods cheap to read.
	Core rest.Interface
	// Config is for port-forwarding, which needs connections of its own.
	Config *rest.Config
	// Lists bounds the memory that the answers take when many targets read at once.
	Lists *semaphore.Weighted

	identity identity
}

// Host is the server's host and port. The rest of its address, such as a proxy's path or query, may hold a credential.
func (c *Cluster) Host() string { return c.Core.Get().URL().Host }

func (c *Cluster) makeClients(config *rest.Config) error {
	config.QPS = -1 // no client-side rate limit: the server has API Priority and Fairness
	// A watch has no deadline. Keep-alives, and client-go's HTTP/2 pings, notice when its connection dies.
	config.Dial = (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 15 * time.Second}).DialContext
	config.Wrap(withIdleTimeout(idleTimeout))
	config.Wrap(withSizeLimit(maxAnswer))
	if err := wrapAuthProvider(config); err != nil {
		return err
	}
	c.Config, c.Lists = config, semaphore.NewWeighted(listsAtOnce)
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	if c.Dynamic, err = dynamic.NewForConfigAndClient(config, client); err != nil {
		return err
	}
	if c.Metadata, err = metadata.NewForConfigAndClient(config, client); err != nil {
		return err
	}

	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return err
	}
	core := rest.CopyConfig(config)
	core.APIPath, core.GroupVersion = "/api", &corev1.SchemeGroupVersion
	core.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	core.ContentType = runtime.ContentTypeProtobuf
	core.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	c.Core, err = rest.RESTClientForConfigAndClient(core, client)
	return err
}

type warnings struct{ console Console }

type warningKey struct{}

// WithWarning shows text in place of any warning that the API server gives to a request.
func WithWarning(ctx context.Context, text string) context.Context {
	return context.WithValue(ctx, warningKey{}, text)
}

// HandleWarningHeaderWithContext passes on the API server's warnings, which all have the code 299.
func (w warnings) HandleWarningHeaderWithContext(ctx context.Context, code int, _, text string) {
	if code == 299 && text != "" {
		if replacement, replaced := ctx.Value(warningKey{}).(string); replaced {
			text = replacement
		}
		w.console.Warn("the API server warns: " + text)
	}
}

func withoutPassword(server string) string {
	if u, err := url.Parse(server); err == nil && u.User != nil {
		u.User = nil
		return u.String()
	}
	return server
}
