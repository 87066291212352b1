namespace: shop
resources: [../base]
images:
  - { name: storefront, newTag: 1.4.0 }
generatorOptions: { disableNameSuffixHash: true }
secretGenerator:
  - { name: database, literals: [password=first-example-password] }
configMapGenerator:
  - { name: spring-sale, literals: [discount=20%] }
