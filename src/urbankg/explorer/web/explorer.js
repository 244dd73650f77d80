// The explorer: the map, search, a place's details and the Cypher console.

const TOKEN = new URLSearchParams(location.search).get("token");
const POI_COLOUR = "#23252e";

const say = (text) => show(byId("status"), text);

// Always gives an object; a failure has `error`.
async function ask(action, request = {}) {
  try {
    const options = { method: "POST", headers: { Authorization: `Bearer ${TOKEN}` }, body: JSON.stringify(request) };
    const response = await fetch(action, options);
    const isJson = response.headers.get("Content-Type").startsWith("application/json");
    return isJson ? await unpack(await response.json()) : { error: await response.text() };
  } catch {
    return { error: "The explorer has stopped. Start `urbankg explore` again." };
  }
}

// Of the requests on one channel only the latest is handled, so a slow answer never wins.
const turns = {};
async function askLatest(channel, action, request, handle, fail = say) {
  const turn = (turns[channel] = {});
  const reply = await ask(action, request);
  if (turns[channel] === turn) reply.error ? fail(reply.error) : handle(reply);
}

function afterPause(milliseconds, action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

function showTab(isPlace) {
  byId("place").hidden = !isPlace;
  byId("console").hidden = isPlace;
  byId("place-tab").setAttribute("aria-pressed", isPlace);
  byId("cypher-tab").setAttribute("aria-pressed", !isPlace);
}

async function expand({ label, id, more }) {
  const reply = await ask("neighbours", more ?? { label, id });
  if (!reply.error) return reply;
  say(reply.error);
}

class Explorer {
  constructor(map) {
    this.map = map;
    this.regions = map.sheets.find(({ name }) => name === map.data.regionSet);
    map.takeWheel();
    map.onpick = (found) => this.pick(found);
    map.onmove = afterPause(150, () => this.showPois());
    byId("pois").onchange = () => this.showPois();
    byId("clear").onclick = () => (this.showFound(null), say(""));
    byId("place-tab").onclick = () => showTab(true);
    byId("cypher-tab").onclick = () => showTab(false);
    this.addSearch();
    this.addConsole();
  }

  async pick(found) {
    if (found?.sheet) return this.showRegion(found.sheet, found.number);
    if (found?.node) return this.showPlace(...found.node, found.name);
  }

  showRegion(sheet, number) {
    const key = sheet.ids[number];
    const [similar, reasons] = ["similar", "reasons"].map((id) => html("div", { id }));
    this.map.select(sheet, number);
    this.outlineSimilar([]);
    show(byId("region"), html("div", { class: "columns" }, regionCard(sheet, number), similar), reasons);
    const id = sheet.label === "Region" ? `${sheet.name}/${key}` : key;
    const pending = [this.showNeighbourhood(sheet.label, id, sheet.names[number] || key)];
    if (sheet === this.regions) pending.push(this.showSimilar(key, similar));
    if (sheet === this.regions && sheet.mixes) pending.push(this.showReasons(key, reasons));
    return (this.shown = Promise.all(pending));
  }

  showPlace(label, id, title) {
    const [name, kind] = title.split("\n");
    this.map.select();
    this.outlineSimilar([]);
    show(byId("region"), html("h2", {}, name || id), html("p", { class: "small" }, `${kind ?? label} · ${id}`));
    askLatest("place", "place", { label, id }, (places) => this.map.mark(this.map.picked, places, MARK));
    return (this.shown = this.showNeighbourhood(label, id, name || id));
  }

  showNeighbourhood(label, id, name) {
    showTab(true);
    byId("neighbourhood").hidden = false;
    const network = new Network(byId("network"), expand).add({ nodes: [{ label, id, name }], edges: [] });
    return network.open(network.nodes.get(keyOf(label, id)));
  }

  showSimilar(key, element) {
    const note = (text) => html("p", { class: "small" }, text);
    const fill = (...content) => show(element, html("h3", {}, "Similar regions"), ...content);
    fill(note("Comparing …"));
    return askLatest("similar", "similar", { key }, ({ regions }) => {
      const row = ({ id, similarity }) => html("div", {}, this.link(id), html("span", { class: "small" }, similarity.toFixed(2)));
      fill(regions.map(row), note(regions.length ? "Dashed on the map." : "Nothing is mapped here to compare."));
      this.outlineSimilar(regions.map(({ id }) => this.regions.ids.indexOf(id)));
    }, (error) => fill(note(error)));
  }

  outlineSimilar(numbers) {
    turns.similar = turns.place = null;
    this.map.similar.draw(this.regions?.shapes, () => MARK, numbers);
  }

  showReasons(key, element) {
    const fill = (...content) => show(element, html("h3", {}, "Why the model expects this"), ...content);
    fill(html("p", { class: "small" }, "Working it out …"));
    return askLatest("explain", "explain", { key }, ({ reasons, like }) => {
      const known = like.flatMap(({ id, predicted }, n) => [n ? ", " : "", this.link(id), ` (${predicted})`]);
      fill(html("ul", {}, reasons.map((reason) => html("li", {}, reason))),
        like.length > 0 && html("p", { class: "small" }, "Labelled regions most like it: ", known));
    }, (error) => fill(html("p", { class: "small" }, error)));
  }

  link(key) {
    const number = this.regions.ids.indexOf(key);
    return html("button", { class: "link", onclick: () => this.goToRegion(number) }, this.regions.names[number] || key);
  }

  goToRegion(number) {
    this.map.reveal(this.regions.shapes.box([number]));
    return this.showRegion(this.regions, number);
  }

  showPois() {
    if (!byId("pois").checked) {
      turns.pois = null;
      if (this.map.pois.places) say("");
      return this.map.mark(this.map.pois, null);
    }
    return askLatest("pois", "pois", { box: this.map.view() }, (places) => {
      this.map.mark(this.map.pois, places, POI_COLOUR);
      const shown = places.names.length;
      say(shown < places.total ? `${figure(shown)} of ${plural(places.total, "POI")} in view; zoom in for all` : `${plural(shown, "POI")} in view`);
    });
  }

  showFound(places) {
    this.map.mark(this.map.found, places, FOUND);
    const isAny = places?.names.length > 0;
    this.map.fade(isAny);
    byId("clear").hidden = !isAny;
    if (isAny) this.map.fit(this.map.found.shapes.box());
  }

  addSearch() {
    const [box, list] = [byId("search"), byId("suggestions")];
    const option = (name, detail, action) =>
      html("button", { onclick: () => ((list.hidden = true), action()) }, name, " ", html("span", { class: "small" }, detail));
    const suggest = () => askLatest("search", "search", { text: box.value }, ({ tags, places }) => {
      list.hidden = !box.value.trim();
      show(list,
        tags.map((tag) => option(tag.name, `${tag.id} · ${plural(tag.count, "POI")}`, () => this.showTagged(tag))),
        places.map((place) => option(place.name, place.kind, () => this.goTo(place))),
        !tags.length && !places.length && html("p", { class: "small" }, "No name or tag matches."));
    });
    const later = afterPause(120, () => document.activeElement === box && suggest());
    box.oninput = () => (box.value ? later() : ((list.hidden = true), this.showFound(null), say("")));
    box.onkeydown = async ({ key }) => {
      if (key !== "Enter") return;
      box.blur();
      await suggest();
      list.querySelector("button")?.click();
    };
    document.addEventListener("pointerdown", ({ target }) => (list.hidden ||= !target.closest(".search")), true);
  }

  showTagged({ id, name }) {
    return askLatest("found", "tagged", { tag: id }, (places) => {
      this.showFound(places);
      const shown = places.names.length;
      say(`${name}: ${shown < places.total ? `${figure(shown)} of ` : ""}${plural(places.total, "POI")}`);
    });
  }

  goTo({ label, id, name, kind }) {
    if (label === "Region") return this.goToRegion(this.regions.ids.indexOf(id.slice(this.regions.name.length + 1)));
    askLatest("found", "place", { label, id }, (places) => this.showFound(places));
    return this.showPlace(label, id, `${name}\n${kind}`);
  }

  addConsole() {
    byId("run").onclick = () => this.run();
    byId("cypher").onkeydown = ({ key, ctrlKey, metaKey }) => {
      if (key === "Enter" && (ctrlKey || metaKey)) byId("run").click();
    };
    byId("examples").onchange = ({ target }) => {
      if (target.value) (byId("cypher").value = target.value), byId("run").click();
    };
    byId("schema-button").onclick = ({ target }) => {
      byId("schema").hidden = !byId("schema").hidden;
      target.setAttribute("aria-pressed", !byId("schema").hidden);
    };
  }

  async run() {
    const [editor, element, cypher] = [byId("cypher"), byId("answer"), byId("cypher").value];
    byId("run").disabled = byId("examples").disabled = true;
    show(element, html("p", { class: "small" }, "Running …"));
    const answer = await ask("query", { cypher });
    byId("run").disabled = byId("examples").disabled = false;
    this.map.select();
    this.outlineSimilar([]);
    this.showFound(answer.places);
    say("");
    if (!answer.error) return showAnswer(element, answer, expand);
    show(element, html("pre", { class: "error", role: "alert" }, answer.error));
    if (Number.isInteger(answer.offset)) {
      // Python counts characters, and the browser UTF-16 units.
      const start = [...cypher].slice(0, answer.offset).join("").length;
      editor.focus();
      editor.setSelectionRange(start, start + (cypher.slice(start).match(/^\w+/)?.[0].length ?? 1));
    }
  }
}

window.ready = pageData().then(async (data) => {
  const explorer = new Explorer(new WebMap(byId("map"), data));
  await explorer.map.start();
  explorer.prepared = ask("prepare");
  return explorer;
});
