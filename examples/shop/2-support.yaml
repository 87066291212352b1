apiVersion: v1
kind: Service
metadata:
  name: storefront
spec:
  selector: { app: storefront }
  ports:
    - port: 80
      targetPort: 8080
---
apiVersion: v1
kind: Secret
metadata:
  name: database
stringData:
  PASSWORD: first-example-password
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: storefront
