// The slide on a Bokeh plot. Its x is the level-0 x, and its y is minus the level-0 y, since a map's y runs up.
import { byId } from "./page.js";

const model = (name) => Bokeh.Models.get(name);
const make = (name, properties) => new (model(name))(properties);
const MARGIN = 1.06, LONGEST_BAR = 150, FINEST_SCALE = 1 / 8, MOST_SHRUNK = 4;

class Tiles extends model("WMTSTileSource") {
  // A slide fills only part of its square of tiles.
  is_valid_tile(x, y, z) {
    const [left, , , top] = this.get_tile_meter_bounds(x, y, z);
    const [slideX, slideY, width, height] = this.slideBounds;
    return super.is_valid_tile(x, y, z) && left < slideX + width && -top < slideY + height;
  }

  // Bokeh would fetch the next zoom ahead of need, which holds up the tiles in view.
  children_by_tile_xyz(x, y, z) {
    return super.children_by_tile_xyz(x, y, z).filter((child) => this.tiles.has(this.tile_xyz_to_key(...child)));
  }
}

class OverlayTiles extends Tiles {
  // Every source adjusts the view when the window is resized, and only one should.
  rescale(extent) {
    return extent;
  }
}

export class Zoom {
  constructor(scene, address) {
    this.scene = scene;
    const [, , width, height] = scene.bounds;
    const { clientWidth, clientHeight } = byId("plot");
    this.coarsestScale = Math.max(1, MOST_SHRUNK * Math.max(width / clientWidth, height / clientHeight));
    const wheel = make("WheelZoomTool", { speed: 1 / 400 });
    this.plot = make("Plot", {
      x_range: make("Range1d", { min_interval: clientWidth * FINEST_SCALE, max_interval: clientWidth * this.coarsestScale }),
      y_range: make("Range1d"),
      renderers: [make("TileRenderer", { tile_source: this.source(Tiles, `${address}/tiles`, scene.nativeZoom) })],
      toolbar: make("Toolbar", { tools: [make("PanTool"), wheel], active_scroll: wheel }),
      toolbar_location: null,
      context_menu: null,
      sizing_mode: "stretch_both",
      min_border: 0,
      outline_line_width: 0,
    });
    this.plot.x_range.change.connect(() => this.drawScaleBar());
    this.fit();
    byId("zoom-in").onclick = () => this.magnify(2);
    byId("zoom-out").onclick = () => this.magnify(1 / 2);
    byId("fit").onclick = () => this.fit();
    this.host = byId("plot").appendChild(document.createElement("div"));
    this.document = new (Bokeh.require("document").Document)({ roots: [this.plot] });
    this.views = Bokeh.embed.add_document_standalone(this.document, this.host);
  }

  source(Kind, address, lastZoom) {
    const { bounds, tile, nativeZoom } = this.scene;
    const side = tile * 2 ** nativeZoom;
    // Bokeh enlarges a tile up to twice before it takes the next zoom, so it is told half the true size.
    const source = new Kind({
      url: `${address}/{Z}/{X}/{Y}`,
      tile_size: tile / 2,
      initial_resolution: side / (tile / 2),
      x_origin_offset: -bounds[0],
      y_origin_offset: side + bounds[1],
      max_zoom: lastZoom,
      wrap_around: false,
    });
    return Object.assign(source, { slideBounds: bounds });
  }

  // A layer above those made before it.
  overlay() {
    const renderer = make("TileRenderer", { visible: false, render_parents: false });
    this.plot.renderers = [...this.plot.renderers, renderer];
    let shown;
    return {
      show: (address) => {
        if (address && address !== shown) renderer.tile_source = this.source(OverlayTiles, address, this.scene.lastZoom);
        renderer.visible = Boolean(address);
        shown = address || shown;
      },
      fade: (alpha) => (renderer.alpha = alpha),
    };
  }

  // Level-0 pixels per screen pixel.
  get scale() {
    return this.plot.x_range.span / byId("plot").clientWidth;
  }

  look(x, y, wanted) {
    const scale = Math.min(Math.max(wanted, FINEST_SCALE), this.coarsestScale);
    const [across, down] = [byId("plot").clientWidth, byId("plot").clientHeight].map((length) => (length * scale) / 2);
    this.plot.x_range.setv({ start: x - across, end: x + across });
    this.plot.y_range.setv({ start: y - down, end: y + down });
  }

  fit() {
    const [x, y, width, height] = this.scene.bounds;
    const scale = MARGIN * Math.max(width / byId("plot").clientWidth, height / byId("plot").clientHeight);
    this.look(x + width / 2, -y - height / 2, scale);
  }

  magnify(factor) {
    const [x, y] = [this.plot.x_range, this.plot.y_range].map(({ start, end }) => (start + end) / 2);
    this.look(x, y, this.scale / factor);
  }

  drawScaleBar() {
    const { mpp } = this.scene;
    const perPixel = this.scale * (mpp ?? 1);
    const decade = 10 ** Math.floor(Math.log10(LONGEST_BAR * perPixel));
    const length = decade * [5, 2, 1].find((step) => step * decade <= LONGEST_BAR * perPixel);
    const bar = byId("scale-bar");
    bar.style.width = `${length / perPixel}px`;
    bar.textContent = !mpp ? `${length} px` : length >= 1000 ? `${length / 1000} mm` : `${length} µm`;
  }

  remove() {
    this.host.remove();
    this.views.then(() => this.document.clear());
  }
}
