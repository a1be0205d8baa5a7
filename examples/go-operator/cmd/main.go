// The manager for Websites. It takes the flags of a kubebuilder scaffold and knows nothing of the harness.
package main

import (
	"errors"
	"flag"
	"os"

	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	webv1 "example.com/website/api/v1"
	webv1alpha1 "example.com/website/api/v1alpha1"
	"example.com/website/internal/controller"
	webhookv1 "example.com/website/internal/webhook/v1"
)

func main() {
	options := ctrl.Options{Scheme: runtime.NewScheme(), LeaderElectionID: "website.example.com"}
	var metrics metricsserver.Options
	var webhooks webhook.Options
	var logging zap.Options
	flag.StringVar(&metrics.BindAddress, "metrics-bind-address", "0", "Where to serve metrics; 0 for nowhere.")
	flag.StringVar(&options.HealthProbeBindAddress, "health-probe-bind-address", ":8081", "Where to serve probes.")
	flag.BoolVar(&options.LeaderElection, "leader-elect", false, "Work only while holding the Lease.")
	flag.StringVar(&options.LeaderElectionNamespace, "leader-election-namespace", "", "The Lease's; by default the pod's.")
	flag.StringVar(&webhooks.CertDir, "webhook-cert-path", "", "The folder with tls.crt and tls.key.")
	flag.IntVar(&webhooks.Port, "webhook-port", 9443, "The port for webhooks.")
	logging.BindFlags(flag.CommandLine)
	flag.Parse()

	ctrl.SetLogger(zap.New(zap.UseFlagOptions(&logging)))
	options.Metrics, options.WebhookServer = metrics, webhook.NewServer(webhooks)
	if err := run(options); err != nil {
		ctrl.Log.Error(err, "the manager failed")
		os.Exit(1)
	}
}

func run(options ctrl.Options) error {
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, webv1.AddToScheme, webv1alpha1.AddToScheme)
	if err := kinds.AddToScheme(options.Scheme); err != nil {
		return err
	}
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err != nil {
		return err
	}
	if err := errors.Join(
		(&controller.WebsiteReconciler{Client: manager.GetClient()}).SetupWithManager(manager),
		webhookv1.SetupWebsiteWebhookWithManager(manager),
		manager.AddHealthzCheck("healthz", healthz.Ping),
		manager.AddReadyzCheck("readyz", healthz.Ping),
	); err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}
