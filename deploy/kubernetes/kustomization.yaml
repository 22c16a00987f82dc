# A node on each GPU machine, and two hubs on a PostgreSQL database that you provide.
# docs/deployment.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rooftune
resources: [namespace.yaml, hubs.yaml, nodes.yaml]

images:
  - name: rooftune
    newName: registry.example/rooftune
    newTag: 0.1.0

secretGenerator:
  - name: hub
    files:
      - credentials/hub.pem
      - credentials/hub.key
      - credentials/hub.tokens
  - name: store
    files:
      - credentials/store-url
  - name: node
    files:
      - credentials/ca.pem
      - credentials/node.pem
      - credentials/node.key
      - credentials/node.tokens
      - credentials/hub-publish.token
