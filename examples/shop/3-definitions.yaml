apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: promotions.shop.example.com
spec:
  group: shop.example.com
  scope: Namespaced
  names: { kind: Promotion, plural: promotions }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                percentOff: { type: integer, minimum: 0, maximum: 100 }
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
