// JupyterLab's own modules, taken from the running application.

const { scope } = /** @type {any} */ (window)._JUPYTERLAB["seshat-jupyter"];

/** @param {string} name */
async function shared(name) {
  const versions = Object.values(scope[name]);
  const entry = versions.find((version) => version.loaded) ?? versions[0];
  return (await entry.get())();
}

/** @type {typeof import("@jupyterlab/application")} */
export const application = await shared("@jupyterlab/application");
/** @type {typeof import("@jupyterlab/apputils")} */
export const apputils = await shared("@jupyterlab/apputils");
/** @type {typeof import("@jupyterlab/codemirror")} */
export const codemirror = await shared("@jupyterlab/codemirror");
export const completer = await shared("@jupyterlab/completer");
/** @type {typeof import("@jupyterlab/coreutils")} */
export const coreutils = await shared("@jupyterlab/coreutils");
/** @type {typeof import("@jupyterlab/notebook")} */
export const notebook = await shared("@jupyterlab/notebook");
/** @type {typeof import("@jupyterlab/rendermime")} */
export const rendermime = await shared("@jupyterlab/rendermime");
/** @type {typeof import("@jupyterlab/services")} */
export const services = await shared("@jupyterlab/services");
/** @type {typeof import("@jupyterlab/settingregistry")} */
export const settingregistry = await shared("@jupyterlab/settingregistry");
/** @type {typeof import("@jupyterlab/statusbar")} */
export const statusbar = await shared("@jupyterlab/statusbar");
/** @type {typeof import("@jupyterlab/ui-components")} */
export const ui = await shared("@jupyterlab/ui-components");
/** @type {typeof import("@lumino/signaling")} */
export const signaling = await shared("@lumino/signaling");
/** @type {typeof import("@lumino/widgets")} */
export const lumino = await shared("@lumino/widgets");
