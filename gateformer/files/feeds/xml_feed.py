"""RSS, Atom, and WordPress's export, which is RSS with all of a site's drafts and pages in it.

Only an entry's own children speak of the story. What is nested deeper is a picture's or a source's.
"""

import re
from contextlib import suppress
from urllib.parse import urljoin

from gateformer.files.feeds.entries import TOMBSTONE, Channel, Entry, is_url
from gateformer.files.feeds.xml_tree import Element, text_of
from gateformer.files.markup import plain_text

PUBLISHED = "pubdate published atom_published issued dc_issued wp_post_date_gmt dc_created"
UPDATED = "updated atom_updated modified dc_modified wp_post_modified_gmt lastmod"
BODIES = (
    "description summary atom_summary dc_description excerpt_encoded content_encoded content"
    " atom_content fullitem body xhtml_body itunes_summary itunes_subtitle"
)
TITLES = ("title", "atom_title", "dc_title", "itunes_title")
SHORTCODE = re.compile(r"\[(?:/[\w-]+|[\w-]+ [^\[\]=]*=[^\[\]]*|gallery|embed\][^\[]*\[/embed)\]")
LOCKED = re.compile(
    "<form [^<>]*action=postpass|^There is no excerpt because this is a protected post"
)
NO_TOPIC = re.compile("#kind$|^(post_format|author|nav_menu)$")
"""Schemes of categories that Blogger and WordPress keep for themselves."""
PICTURE = re.compile(r"\.(jpe?g|png|webp|avif|gif)\b", re.I)
FACE = re.compile(r"gravatar\.com/|/avatars?/|/emoji/", re.I)


def read_xml(root: Element) -> Channel:
    channel = next(root.iterfind("channel"), root)
    atom, items = root.tag == "feed", [*root.iter("entry", "item")]
    has_posts = any(text_of(item, "wp_post_type") == "post" for item in items)
    authors = _authors(channel) if atom else []
    entries = [_entry(item, atom, has_posts, authors) for item in items]
    for gone in root.iter("at_deleted-entry"):
        ref, when = gone.get("ref", "").strip(), gone.get("when", "")
        entries.append(Entry(id=ref, updated=[when], withheld=TOMBSTONE))
    older = (_href(link) for link in _links(channel, "next", "prev-archive"))
    return Channel(
        text_of(channel, "title"),
        _link(channel) or (text_of(channel, "id") if is_url(text_of(channel, "id")) else ""),
        entries,
        older=next(older, text_of(channel, "next_url")),
        is_wordpress="wordpress" in text_of(channel, "generator").lower() and not has_posts,
    )


def _entry(item: Element, atom: bool, has_posts: bool, authors: list[str]) -> Entry:
    def words(*paths: str) -> str:
        found = (_words(child, atom) for path in paths for child in item.iterfind(path))
        return next(filter(None, found), "")

    # A video's description is its story, where a picture's is a caption.
    of_video = ["media_group/media_description"] * (item.find("yt_videoid") is not None)
    abstract = words(*BODIES.split(), *of_video)
    if item.find("wp_post_type") is not None:
        abstract = " ".join(SHORTCODE.sub(" ", abstract).split())
    id_, permalink = _id(item)
    link = _link(item) or permalink or text_of(item, "external_url")
    return Entry(
        id=id_,
        link=link,
        original=text_of(item, "feedburner_origlink"),
        title=words(*TITLES),
        abstract=abstract,
        image=_image(item),
        terms=_terms(item),
        authors=_authors(item) or authors,
        published=[text_of(item, name) for name in (*PUBLISHED.split(), "dc_date")],
        updated=[text_of(item, name) for name in UPDATED.split()],
        withheld=_withheld(item, has_posts),
    )


def _words(element: Element, atom: bool) -> str:
    kind, text = element.get("type") or ("text" if atom else "html"), text_of(element)
    if not re.search("text|html", kind):
        return ""
    return plain_text(text.replace("<", "&lt;") if kind in ("text", "text/plain") else text)


def _id(item: Element) -> tuple[str, str]:
    """The id, and the same again if it can stand in for a missing link."""
    for guid in (guid for name in ("guid", "id", "atom_id") for guid in item.iterfind(name)):
        if id_ := text_of(guid):
            if {name.lower(): flag for name, flag in guid.items()}.get("ispermalink") == "false":
                return id_, ""
            id_ = _resolved(guid, id_)
            return id_, id_ if is_url(id_) or id_.startswith("/") else ""
    return next((about for name, about in item.items() if name.endswith("about")), ""), ""


def _link(parent: Element) -> str:
    """RSS's own, or else Atom's, of which one with a language may lead to a translation."""
    for link in parent.iterfind("link"):
        if text := text_of(link):
            return _resolved(link, text)
    pages = [link for link in _links(parent, "alternate") if "html" in link.get("type", "html")]
    language = str(parent.xpath("string(ancestor-or-self::*[@xml:lang][1]/@xml:lang)"))[:2]
    pages.sort(key=lambda link: link.get("hreflang", language)[:2] != language)
    return next(map(_href, pages), "")


def _links(parent: Element, *relations: str) -> list[Element]:
    links = (link for link in parent.iterchildren("link", "atom_link") if link.get("href"))
    return [link for link in links if link.get("rel", "alternate") in relations]


def _href(link: Element) -> str:
    return _resolved(link, link.get("href", ""))


def _resolved(element: Element, link: str) -> str:
    with suppress(ValueError):
        return urljoin(element.base or "", link.strip())
    return link


def _terms(item: Element) -> list[str]:
    terms = []
    for term in item.iterchildren("category", "atom_category", "dc_subject"):
        if not NO_TOPIC.search(scheme := term.get("domain") or term.get("scheme") or ""):
            label = term.get("label") or (term.text or "").strip() or term.get("term") or ""
            terms.append((scheme == "post_tag", plain_text(label)))
    terms += [(True, plain_text(tag)) for tag in text_of(item, "tags").split(",")]
    return [label for _, label in sorted(terms, key=lambda term: term[0])]


def _authors(parent: Element) -> list[str]:
    for names in (["dc_creator"], ["author", "atom_author"], ["itunes_author"]):
        found = [*parent.iterchildren(*names)]
        if texts := [text_of(one, "name", "atom_name") or one.text or "" for one in found]:
            return [plain_text(text) for text in texts]
    return []


def _image(item: Element) -> str:
    """A thumbnail first, since a rail's pictures are small. An enclosure may be a podcast."""
    attached = [*item.iter("media_content", "enclosure"), *_links(item, "enclosure")]
    for given in (*item.iter("media_thumbnail"), *attached, *item.iter("image", "itunes_image")):
        url = given.get("url") or given.get("href") or text_of(given, "url") or text_of(given)
        kind = given.get("medium") or given.get("type") or ""
        is_picture = kind.startswith("image") or (not kind and PICTURE.search(url))
        is_aside = FACE.search(url) or text_of(given, "media_category") == "author"
        is_aside = is_aside or given.get("width") == "1"  # a counter's pixel
        if url and (is_picture or given not in attached) and not is_aside:
            return _resolved(given, url)
    return ""


def _withheld(item: Element, has_posts: bool) -> str:
    """An export with no posts is of one kind that was asked for, such as a site's own `news`."""
    if has_posts and (kind := text_of(item, "wp_post_type")) not in ("", "post"):
        return f"WordPress {kind}"
    if (status := text_of(item, "wp_status")) not in ("", "publish"):
        return f"WordPress {status}"
    bodies = text_of(item, "description", "summary") + text_of(item, "content_encoded", "content")
    if text_of(item, "wp_post_password") or LOCKED.search(bodies):
        return "WordPress password"
    for category in item.iterfind("category"):
        if blogger := re.search("/blogger/.*#(?!post$)(.+)", category.get("term", "")):
            return f"Blogger {blogger[1]}"
    return "draft" if text_of(item, "app_control/app_draft", "app_draft") == "yes" else ""
