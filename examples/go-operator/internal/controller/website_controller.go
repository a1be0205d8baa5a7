// Package controller gives each Website a Deployment and an IngressClass.
package controller

import (
	"context"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	webv1 "example.com/website/api/v1"
)

// A namespaced object cannot own a cluster-scoped one, so the garbage collector won't remove the IngressClass.
const finalizer = "web.example.com/ingress-class"

type WebsiteReconciler struct {
	client.Client
}

// +kubebuilder:rbac:groups=web.example.com,resources=websites,verbs=get;list;watch;update
// +kubebuilder:rbac:groups=web.example.com,resources=websites/status;websites/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;update
// +kubebuilder:rbac:groups=networking.k8s.io,resources=ingressclasses,verbs=get;list;watch;create;delete

func (r *WebsiteReconciler) SetupWithManager(manager ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(manager).
		For(&webv1.Website{}).
		Owns(&appsv1.Deployment{}).
		Watches(&networkingv1.IngressClass{}, handler.EnqueueRequestsFromMapFunc(websiteOf)).
		Complete(r)
}

// websiteOf reads the Website from an IngressClass's name, so that one that is deleted is made again.
func websiteOf(_ context.Context, class client.Object) []ctrl.Request {
	namespace, name, isOurs := strings.Cut(class.GetName(), ".")
	if !isOurs {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}}
}

func (r *WebsiteReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	site := &webv1.Website{}
	if err := r.Get(ctx, request.NamespacedName, site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if site.DeletionTimestamp != nil {
		return ctrl.Result{}, r.remove(ctx, site)
	}
	return ctrl.Result{}, r.provide(ctx, site)
}

func (r *WebsiteReconciler) provide(ctx context.Context, site *webv1.Website) error {
	if controllerutil.AddFinalizer(site, finalizer) {
		if err := r.Update(ctx, site); err != nil {
			return err
		}
	}
	class := ingressClass(site)
	if _, err := ctrl.CreateOrUpdate(ctx, r.Client, class, func() error { return nil }); err != nil {
		return err
	}
	servers := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name}}
	if _, err := ctrl.CreateOrUpdate(ctx, r.Client, servers, func() error {
		shape(&servers.Spec, site)
		return ctrl.SetControllerReference(site, servers, r.Scheme())
	}); err != nil {
		return err
	}
	status := webv1.WebsiteStatus{ObservedGeneration: site.Generation, ReadyReplicas: servers.Status.ReadyReplicas}
	if status == site.Status {
		return nil
	}
	site.Status = status
	return r.Status().Update(ctx, site)
}

func (r *WebsiteReconciler) remove(ctx context.Context, site *webv1.Website) error {
	if !controllerutil.RemoveFinalizer(site, finalizer) {
		return nil
	}
	if err := r.Delete(ctx, ingressClass(site)); client.IgnoreNotFound(err) != nil {
		return err
	}
	return client.IgnoreNotFound(r.Update(ctx, site))
}

func ingressClass(site *webv1.Website) *networkingv1.IngressClass {
	return &networkingv1.IngressClass{
		ObjectMeta: metav1.ObjectMeta{Name: site.Namespace + "." + site.Name},
		Spec:       networkingv1.IngressClassSpec{Controller: "web.example.com/ingress"},
	}
}

// shape sets only the fields that are ours, so that the server's defaults don't look like a change.
func shape(spec *appsv1.DeploymentSpec, site *webv1.Website) {
	labels := map[string]string{"web.example.com/website": site.Name}
	spec.Replicas = site.Spec.Replicas
	spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
	spec.Template.Labels = labels
	if len(spec.Template.Spec.Containers) == 0 {
		spec.Template.Spec.Containers = []corev1.Container{{Name: "server"}}
	}
	spec.Template.Spec.Containers[0].Image = site.Spec.Image
}
