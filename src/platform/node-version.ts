const OLDEST_NODE = 26;

// Each way in imports this first. An older Node would load, and then fail on a missing method in the middle of a sale.
if (Number.parseInt(process.versions.node, 10) < OLDEST_NODE) {
  throw new Error(`paidonce needs Node ${OLDEST_NODE} or later, and this is Node ${process.versions.node}.`);
}
