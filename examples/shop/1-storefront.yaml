# The order is wrong on purpose: everything here needs something from a later file.
apiVersion: shop.example.com/v1
kind: Promotion
metadata:
  name: spring-sale
spec:
  percentOff: 20
---
apiVersion: shop.example.com/v1
kind: Promotion
metadata:
  name: free-shipping
spec:
  percentOff: 0
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
spec:
  replicas: 2
  selector:
    matchLabels: { app: storefront }
  template:
    metadata:
      labels: { app: storefront }
    spec:
      serviceAccountName: storefront
      containers:
        - name: storefront
          image: storefront:1.4.0
          ports:
            - containerPort: 8080
          readinessProbe:
            httpGet: { port: 8080 }
          envFrom:
            - secretRef: { name: database }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  template:
    spec:
      serviceAccountName: storefront
      restartPolicy: Never
      containers:
        - name: migrate
          image: storefront-migrations:1.4.0
