// The search of all flame graphs: the SVG's and those of the HTML pages.
"use strict";
/* exported frameMatcher */

/**
 * Names are full of brackets and dots, so a query matches both as plain text and as a regular
 * expression. Case does not matter.
 * @param {string} query
 * @returns {(frame: {label: string, name: string}) => boolean} `label` is the text on the frame's
 *   box, and `name` has its whole path or its library.
 */
function frameMatcher(query) {
  const contains = (/** @type {string} */ text) => text.toLowerCase().includes(query.toLowerCase());
  let matches = contains;
  try {
    const pattern = new RegExp(query, "i");
    matches = (text) => contains(text) || pattern.test(text);
  } catch {
    // The query is no regular expression, so it counts as plain text alone.
  }
  return ({ label, name }) => matches(label) || matches(name);
}
