/* global exports */

/**
 * Runs a program under Pulumi's mock monitor, and gives what it asked the engine to register. The
 * program returns its resources. Plain JavaScript, so that packed projects can load it too.
 */
exports.record = async function record(pulumi, program, stack) {
  const mocks = { newResource: () => ({ id: "mock", state: {} }), call: () => ({}) };
  await pulumi.runtime.setMocks(mocks, "shop", stack);
  const monitor = pulumi.runtime.getMonitor();
  const register = monitor.registerResource.bind(monitor);
  const registrations = [];
  monitor.registerResource = (request, callback) =>
    register(request, (error, response) => {
      if (request.getCustom()) {
        registrations.push({
          urn: response.getUrn(),
          inputs: request.getObject().toJavaScript(),
          secretOutputs: request.getAdditionalsecretoutputsList(),
          aliases: request.getAliasesList().map((alias) => alias.getSpec().getName()),
        });
      }
      callback(error, response);
    });
  const resources = [await program()].flat();
  const urns = await Promise.all(resources.map((resource) => resource.urn.promise()));
  return urns.map((urn) => registrations.find((each) => each.urn === urn));
};
