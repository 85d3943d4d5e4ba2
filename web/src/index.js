// The browser client of cellmesh. README.md says how it is used.

export { connect } from "./client.js";
export { Picture } from "./picture.js";
export { Predictor, checkSteps } from "./predictor.js";

/** @typedef {import("./client.js").Client} Client */
/** @typedef {import("./picture.js").Shown} Shown */
/** @typedef {import("./client.js").Options} Options */
/** @typedef {import("./predictor.js").Step} Step */
/** @typedef {import("./session.js").Entity} Entity */
/** @typedef {import("./session.js").Events} Events */
/** @typedef {import("./wire/record.js").Fields} Fields */
/** @typedef {import("./outline.js").Outline} Schema */
