package contract

const (
	rbac               = "apiVersion: rbac.authorization.k8s.io/v1, "
	roleRef            = "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}"
	role               = "{" + rbac + "kind: Role, metadata: {name: a}}"
	clusterRole        = "{" + rbac + "kind: ClusterRole, metadata: {name: $NS}}"
	roleBinding        = "{" + rbac + "kind: RoleBinding, metadata: {name: a}, " + roleRef + "}"
	clusterRoleBinding = "{" + rbac + "kind: ClusterRoleBinding, metadata: {name: $NS}, " + roleRef + "}"

	lease   = "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: a}}"
	service = "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80}]}}"
	budget  = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {minAvailable: 1}}"

	podTemplate  = "template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}"
	workloadSpec = "spec: {selector: {matchLabels: {app: web}}, " + podTemplate + "}"
	jobSpec      = "spec: {template: {spec: {restartPolicy: Never, containers: [{name: run, image: run}]}}}"
	deployment   = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, " + workloadSpec + "}"

	anySchema = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	// Widgets have a status subresource at v2, and none at v1.
	widgets = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.example.com}
spec:
  group: $NS.example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - {name: v1, served: true, storage: true, ` + anySchema + `}
  - {name: v2, served: true, storage: false, subresources: {status: {}}, ` + anySchema + `}
`
	widget = "{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: one}, spec: {size: 1}}"
)
