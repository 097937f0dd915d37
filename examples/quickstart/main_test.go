package main

func Example() {
	main()
	// Output:
	// == First sync
	// eu ServiceAccount/shop/robot Created
	// eu Role.rbac.authorization.k8s.io/shop/reader Created
	// eu Role.rbac.authorization.k8s.io/shop/writer Created
	// eu Deployment.apps/shop/web Created
	// lab ServiceAccount/shop/robot Created
	// lab Role.rbac.authorization.k8s.io/shop/reader Created
	// lab Role.rbac.authorization.k8s.io/shop/writer Created
	// us ServiceAccount/shop/robot Created
	// us Role.rbac.authorization.k8s.io/shop/reader Created
	// us Role.rbac.authorization.k8s.io/shop/writer Created
	// us Deployment.apps/shop/web Created
	// 0 unchanged
	// == Second sync
	// 11 unchanged
	// == Plan, after someone scaled web in us
	// us Deployment.apps/shop/web Updated
	// --- a/Deployment.apps/shop/web
	// +++ b/Deployment.apps/shop/web
	// @@ -8,7 +8,7 @@
	//    name: web
	//    namespace: shop
	//  spec:
	// -  replicas: 1
	// +  replicas: 5
	//    selector:
	//      matchLabels:
	//        app: web
	// 10 unchanged
	// == Third sync
	// us Deployment.apps/shop/web Updated
	// 10 unchanged
}
