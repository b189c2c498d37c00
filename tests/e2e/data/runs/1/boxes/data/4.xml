<annotation>
<filename>4.png</filename>
<size><width>20</width><height>16</height></size>
<object><name>blue</name><difficult>0</difficult><bndbox><xmin>5</xmin><ymin>3</ymin><xmax>14</xmax><ymax>13</ymax></bndbox></object>
</annotation>
