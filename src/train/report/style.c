/* The page's style sheet. Whatever has a colour of its own takes it from --ink. */
#include "train/report/html.h"
#include "train/report/page.h"

static const char *const rules[] = {
    /* The palette, by day and by night. */
    ":root{color-scheme:light dark;--page:#f4f5f7;--card:#fff;--text:#1c2330;--quiet:#667085;",
    "--line:#e4e7ec;--blue:47 111 222;--orange:224 112 28;--green:#1a8a55;--red:#d63a3a}",
    "@media(prefers-color-scheme:dark){:root{--page:#11151c;--card:#1a202a;--text:#e3e7ee;",
    "--quiet:#98a2b3;--line:#2b3442;--blue:96 155 255;--orange:240 148 72;--green:#43bd85;",
    "--red:#f47070}}",
    ".train,.pairs{--ink:rgb(var(--blue))}.val{--ink:rgb(var(--orange))}",
    ".rate,.paused{--ink:var(--quiet)}.finished{--ink:var(--green)}.failed{--ink:var(--red)}",
    ".progress{--ink:rgb(var(--blue))}",
    ".missed{--ink:#ffc21a}.false{--ink:#ff4d5e}.found{--ink:#2fd283}",

    /* Text and cards. */
    "*{box-sizing:border-box;margin:0}",
    "body{background:var(--page);color:var(--text);font:14px/1.45 Inter,system-ui,sans-serif}",
    "main{max-width:1200px;margin:auto;padding:28px 24px 40px;display:flex;flex-direction:column;",
    "gap:14px}",
    "header{display:flex;flex-wrap:wrap;align-items:baseline;gap:2px 12px}",
    "header p,.tiles p,.quiet,small,h3,thead{color:var(--quiet)}",
    "h1{font-size:24px;font-weight:650;overflow-wrap:anywhere}h1~p{flex-basis:100%}",
    "h2{font-size:15px;font-weight:600}main>header h2{font-size:18px;margin-top:12px}",
    "h3{font-size:13px;font-weight:500}",
    "code,pre{font:12.5px/1.5 ui-monospace,Menlo,Consolas,monospace}",
    "pre{background:var(--page);border-radius:6px;padding:10px 12px;overflow:auto}",
    "#state{color:var(--ink);border:1px solid;border-radius:12px;",
    "padding:1px 10px;font-size:12px;font-weight:600;align-self:center}",
    "#message{background:var(--card);border-left:3px solid var(--ink);white-space:pre-wrap}",
    "#recipe{flex:1 1 0;min-height:160px;color:var(--quiet)}",
    "section{background:var(--card);border:1px solid var(--line);border-radius:10px;",
    "padding:14px 16px;min-width:0;display:flex;flex-direction:column;gap:10px}",
    "section p{font-size:13px}",
    ".tiles,.charts,.cards{display:flex;flex-wrap:wrap;gap:14px}",
    ".tiles>*{flex:1 1 160px;gap:0}.charts>*{flex:1 1 260px}.cards>*{flex:1 1 auto}",
    "#memory,#again,.narrow{flex:1 1 400px}#worst{flex-basis:100%}.narrow+#worst{flex:2 1 600px}",
    "strong{font-size:26px;font-weight:600}strong small{font-size:15px;font-weight:400}",
    ".legend{display:flex;flex-wrap:wrap;gap:2px 12px;font-size:12px;color:var(--quiet)}",
    "header .legend{margin-left:auto}",
    ".legend span::before{content:'';display:inline-block;width:9px;height:9px;margin-right:5px;",
    "border-radius:3px;background:var(--ink)}",

    /* Charts. */
    ".chart{width:100%;max-height:420px;fill:none;stroke-linecap:round;stroke-linejoin:round}",
    ".charts .chart{max-height:260px}",
    ".chart text{fill:var(--quiet);font-size:22px;text-anchor:middle;dominant-baseline:middle}",
    ".chart .y{text-anchor:end}.grid{stroke:var(--line);stroke-width:2}",
    "polyline,.dots,circle.val{stroke:var(--ink);stroke-width:3.5}.dots{stroke-width:11}",
    ".ideal{stroke:var(--quiet);stroke-width:2;stroke-dasharray:6 9}",
    ".pairs{fill:var(--ink);fill-opacity:.35}",

    /* Tables. */
    ".scroll{overflow-x:auto}",
    "table{border-collapse:collapse;width:100%;font-size:13px;font-variant-numeric:tabular-nums}",
    "th,td{padding:4px 0 4px 16px;text-align:right;white-space:nowrap;font-weight:400}",
    "th:first-child{text-align:left;padding-left:0}",
    "tbody tr,tfoot tr{border-top:1px solid var(--line)}",
    "tfoot *,b{font-weight:600}",
    "td bdi,th bdi,.legend bdi{display:inline-block;max-width:160px;overflow:hidden;",
    "text-overflow:ellipsis;white-space:nowrap;vertical-align:bottom}",
    ".wide{width:100%;min-width:80px}",
    ".bar,.bar i{display:block;height:6px;border-radius:3px;background:var(--line)}",
    ".bar i{background:rgb(var(--blue))}",
    ".matrix{width:auto;margin:auto;font-size:12px}.matrix tr{border:0}",
    ".matrix th{padding:0 8px 0 0;text-align:right;color:var(--quiet)}",
    ".matrix thead th{padding:0 0 6px;text-align:center;vertical-align:bottom}",
    ".turned thead bdi{writing-mode:vertical-rl;rotate:180deg;max-height:110px}",
    ".matrix td{min-width:42px;height:27px;padding:0 2px;text-align:center;",
    "border:1px solid var(--card);",
    "background:rgb(var(--hue,128 128 128)/calc(var(--shade,7)*.007))}",
    ".right{--hue:var(--blue)}.wrong{--hue:var(--orange)}",
    ".tight{font-size:10px}.tight td{min-width:24px;height:24px;padding:0 1px}",

    /* The worst predictions. */
    ".gallery{display:grid;gap:14px;",
    "grid-template-columns:repeat(auto-fill,minmax(var(--least),1fr))}",
    ".plain{--least:160px}.boxes{--least:min(300px,100%)}",
    ".masks{--least:min(460px,100%)}",
    "figure{min-width:0}figure div{position:relative;display:flex;gap:4px;align-items:start}",
    "img{flex:1 1 0;width:0;border-radius:4px}.coarse{image-rendering:pixelated}",
    ".plain:has(.coarse){--least:240px}.plain figure:has(.coarse){display:flex;gap:12px}",
    ".plain div:has(.coarse){flex:0 0 84px}.plain div:has(.coarse)+*{margin:auto 0;min-width:0}",
    "figcaption{margin-top:6px;font-size:12px}figcaption small{font-size:12px}",
    "figcaption>*{display:block;overflow:hidden;text-overflow:ellipsis;white-space:nowrap}",
    "figcaption span small{display:inline-block;width:22px}",
    ".box{position:absolute;border:2px solid var(--ink);font:10px/14px Inter,system-ui,sans-serif}",
    ".box.missed{border-style:dashed}",
    ".box span{position:absolute;background:var(--ink);color:#000;padding:0 3px;max-width:160px;",
    "overflow:hidden;white-space:nowrap}.box.missed span{bottom:0}",
    ".box:not(:hover) .hushed{display:none}",
};

void write_style(strbuf *html) {
    html_put(html, "<style>\n");
    for (size_t i = 0; i < COUNT(rules); i++) {
        html_put(html, rules[i]);
        html_put(html, "\n");
    }
    html_put(html, "</style>\n");
}
