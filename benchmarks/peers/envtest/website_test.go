// The ten tests for envtest. The benchmark copies this folder into the Go example, as internal/envtest.
//
// As in a kubebuilder scaffold, the manager runs in the tests' process with an administrator's rights. The scaffold's
// Ginkgo and Gomega are not among the example's modules, so eventually stands in, with Gomega's interval of 10 ms.
package envtest_test

import (
	"context"
	"errors"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	webv1 "example.com/website/api/v1"
	webv1alpha1 "example.com/website/api/v1alpha1"
	"example.com/website/internal/controller"
	webhookv1 "example.com/website/internal/webhook/v1"
)

const image = "shop:1"

var kube client.Client

func TestMain(m *testing.M) {
	ctrl.SetLogger(zap.New())
	cluster := &envtest.Environment{
		UseExistingCluster:    new(false),
		CRDDirectoryPaths:     []string{"config/crd/bases"},
		ErrorIfCRDPathMissing: true,
		WebhookInstallOptions: envtest.WebhookInstallOptions{Paths: []string{"config/webhook/manifests.yaml"}},
	}
	// With no default route, the API server finds no address of its own.
	cluster.ControlPlane.GetAPIServer().Configure().
		Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	ctx, cancel := context.WithCancel(context.Background())
	code := 1
	if err := start(ctx, cluster); err != nil {
		log.Print(err)
	} else {
		code = m.Run()
	}
	cancel()
	if err := cluster.Stop(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func start(ctx context.Context, cluster *envtest.Environment) error {
	if err := errors.Join(webv1.AddToScheme(scheme.Scheme), webv1alpha1.AddToScheme(scheme.Scheme)); err != nil {
		return err
	}
	config, err := cluster.Start()
	if err != nil {
		return err
	}
	if kube, err = client.New(config, client.Options{}); err != nil {
		return err
	}
	hooks := cluster.WebhookInstallOptions
	server := webhook.NewServer(webhook.Options{
		Host: hooks.LocalServingHost, Port: hooks.LocalServingPort, CertDir: hooks.LocalServingCertDir,
	})
	manager, err := ctrl.NewManager(config, ctrl.Options{
		WebhookServer: server, Metrics: metricsserver.Options{BindAddress: "0"},
	})
	if err != nil {
		return err
	}
	if err := errors.Join(
		(&controller.WebsiteReconciler{Client: manager.GetClient()}).SetupWithManager(manager),
		webhookv1.SetupWebsiteWebhookWithManager(manager),
	); err != nil {
		return err
	}
	go func() {
		if err := manager.Start(ctx); err != nil {
			log.Print(err)
		}
	}()
	return poll(ctx, func() bool { return server.StartedChecker()(nil) == nil })
}

func poll(ctx context.Context, holds func() bool) error {
	return wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 30*time.Second, true,
		func(context.Context) (bool, error) { return holds(), nil })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually reads the object again until the condition holds.
func eventually(t *testing.T, object client.Object, holds func() bool) {
	t.Helper()
	key := client.ObjectKeyFromObject(object)
	must(t, poll(t.Context(), func() bool { return kube.Get(t.Context(), key, object) == nil && holds() }))
}

func eventuallyGone(t *testing.T, object client.Object) {
	t.Helper()
	key := client.ObjectKeyFromObject(object)
	must(t, poll(t.Context(), func() bool { return apierrors.IsNotFound(kube.Get(t.Context(), key, object)) }))
}

// shop names an object in a new namespace. envtest can't delete a namespace, so nothing is cleaned up.
func shop(t *testing.T) metav1.ObjectMeta {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	must(t, kube.Create(t.Context(), namespace))
	return metav1.ObjectMeta{Namespace: namespace.Name, Name: "shop"}
}

func newSite(t *testing.T) *webv1.Website {
	site := &webv1.Website{ObjectMeta: shop(t), Spec: webv1.WebsiteSpec{Image: image}}
	must(t, kube.Create(t.Context(), site))
	return site
}

func serversOf(t *testing.T, site *webv1.Website) *appsv1.Deployment {
	servers := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name}}
	eventually(t, servers, func() bool { return *servers.Spec.Replicas == 2 })
	return servers
}

func classOf(t *testing.T, site *webv1.Website) *networkingv1.IngressClass {
	class := &networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: site.Namespace + ".shop"}}
	eventually(t, class, func() bool { return class.Spec.Controller == "web.example.com/ingress" })
	return class
}

func patch(t *testing.T, site *webv1.Website, text string) error {
	return kube.Patch(t.Context(), site, client.RawPatch(types.MergePatchType, []byte(text)))
}

func mustBeRefused(t *testing.T, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "must be pinned") {
		t.Fatalf("expected a refusal, got %v", err)
	}
}

func TestReplicasDefaultToTwo(t *testing.T) {
	site := newSite(t)
	eventually(t, site, func() bool { return *site.Spec.Replicas == 2 })
}

func TestUnpinnedCreateIsRefused(t *testing.T) {
	site := &webv1.Website{ObjectMeta: shop(t), Spec: webv1.WebsiteSpec{Image: "shop:latest"}}
	mustBeRefused(t, kube.Create(t.Context(), site))
}

func TestUnpinnedUpdateIsRefused(t *testing.T) {
	mustBeRefused(t, patch(t, newSite(t), `{"spec": {"image": "shop:latest"}}`))
}

func TestOldVersionIsConverted(t *testing.T) {
	name := shop(t)
	old := &webv1alpha1.Website{ObjectMeta: name, Spec: webv1alpha1.WebsiteSpec{Image: image, Size: new(int32(3))}}
	must(t, kube.Create(t.Context(), old))
	site := &webv1.Website{ObjectMeta: name}
	eventually(t, site, func() bool { return *site.Spec.Replicas == 3 })
}

func TestDeploymentIsOwned(t *testing.T) {
	site := newSite(t)
	if servers := serversOf(t, site); !metav1.IsControlledBy(servers, site) {
		t.Fatalf("the owners are %v", servers.OwnerReferences)
	}
}

func TestIngressClassIsMade(t *testing.T) {
	classOf(t, newSite(t))
}

func TestResizeReachesTheDeployment(t *testing.T) {
	site := newSite(t)
	servers := serversOf(t, site)
	must(t, patch(t, site, `{"spec": {"replicas": 3}}`))
	eventually(t, servers, func() bool { return *servers.Spec.Replicas == 3 })
}

func TestDeletedDeploymentComesBack(t *testing.T) {
	servers := serversOf(t, newSite(t))
	first := servers.UID
	must(t, kube.Delete(t.Context(), servers))
	eventually(t, servers, func() bool { return servers.UID != first })
}

func TestReadyServersAreCounted(t *testing.T) {
	site := newSite(t)
	servers := serversOf(t, site)
	// envtest has no Deployment controller and no nodes, so the test writes what they would.
	ready := client.RawPatch(types.MergePatchType, []byte(`{"status": {"replicas": 2, "readyReplicas": 2}}`))
	must(t, kube.Status().Patch(t.Context(), servers, ready))
	eventually(t, site, func() bool { return site.Status.ReadyReplicas == 2 })
}

func TestDeletionRemovesTheIngressClass(t *testing.T) {
	site := newSite(t)
	class := classOf(t, site)
	must(t, kube.Delete(t.Context(), site))
	eventuallyGone(t, class)
	eventuallyGone(t, site)
}
